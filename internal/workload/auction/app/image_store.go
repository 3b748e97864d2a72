package app

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"

	"tilemark/internal/workload"
	"tilemark/internal/workload/kit/datagen"
	"tilemark/internal/workload/kit/dataset"
)

// imageStore keeps the images.
type imageStore interface {
	// put stores the images of a block, or of one uploaded picture.
	// Only an uploaded picture is sure to be on disk when it returns.
	put(ctx context.Context, p pack) error
	// read calls a function with a reader of an image, or returns fs.ErrNotExist.
	read(ctx context.Context, id int64, use func(*io.SectionReader) error) error
	// remove removes the images of a block, of all later blocks and of the step.
	// It reports whether it removed any file.
	remove(ctx context.Context, from block) (bool, error)
	// dir is a folder on the file system that is to be flushed after loading.
	dir(own string) string
	close() error
}

// pack is images in the layout of dataset.Packs. Each part is the content of one of them.
type pack struct {
	images []imageRow
	whole  []byte
	parts  [][]byte
}

// placeOf returns an image's pack and slot. An uploaded picture has a pack of its own, numbered above all blocks.
func placeOf(id int64) (number, slot int) {
	if item := id / imagesPerItem; item >= firstStepID {
		return int(item), int(id % imagesPerItem)
	}
	return int(blockOfImage(id)), int(id % packSlots)
}

// layOut makes room for images of known sizes, in a buffer that it may reuse.
func layOut(buffer []byte, images []imageRow) pack {
	contents := make([]dataset.Content, len(images))
	for i, image := range images {
		_, slot := placeOf(image.id)
		contents[i] = dataset.Content{Slot: slot, Bytes: image.bytes}
	}
	p := pack{images: images}
	p.whole, p.parts = dataset.Packs{Slots: packSlots}.LayOut(buffer, contents)
	return p
}

// fileImageStore keeps the images in files. It is borrowed if its folder may lie outside the node's own.
type fileImageStore struct {
	dataset.Packs
	borrowed bool
}

// imageFolder is in the site's folder, on the embedded stack.
const imageFolder = "images"

func openFileImageStore(site workload.Site, on Services) (imageStore, error) {
	dir := cmp.Or(on.Files, filepath.Join(site.Dir, imageFolder))
	f := fileImageStore{Packs: dataset.Packs{Dir: dir, Slots: packSlots}, borrowed: on.Files != ""}
	if site.Index == 0 {
		if err := os.Mkdir(f.Dir, 0o755); err != nil && (f.borrowed || !errors.Is(err, fs.ErrExist)) {
			return nil, fmt.Errorf("making the folder for images: %w", err)
		}
	} else if _, err := os.Stat(f.Dir); err != nil {
		return nil, fmt.Errorf("this server does not see the first one's images (%w). "+
			"Name a folder that they share, such as an NFS mount, in workload.shared_dir, "+
			"or set workload.history to mongodb", err)
	}
	return f, nil
}

func (f fileImageStore) put(_ context.Context, p pack) error {
	number, _ := placeOf(p.images[0].id)
	if number >= firstStepID {
		return f.Store(number, p.whole)
	}
	return datagen.WriteFile(f.Path(number), p.whole)
}

func (f fileImageStore) read(_ context.Context, id int64, use func(*io.SectionReader) error) error {
	number, slot := placeOf(id)
	return f.Read(number, slot, use)
}

func (f fileImageStore) remove(ctx context.Context, from block) (bool, error) {
	return f.Remove(ctx, int(from))
}

func (f fileImageStore) dir(string) string { return f.Dir }

func (f fileImageStore) close() error {
	if !f.borrowed {
		return nil
	}
	_, _ = f.Remove(context.Background(), 0) // this is quicker than RemoveAll, which reports anything that is left
	return os.RemoveAll(f.Dir)
}

// mongoImageStore keeps the images in MongoDB.
type mongoImageStore struct{ *mongoHistory }

type storedImage struct {
	ID   int64  `bson:"_id"`
	Data []byte `bson:"data"`
}

func (g mongoImageStore) put(ctx context.Context, p pack) error {
	images := make([]storedImage, len(p.images))
	for i, image := range p.images {
		images[i] = storedImage{image.id, p.parts[i]}
	}
	return insert(ctx, g.pictures, images)
}

func (g mongoImageStore) read(ctx context.Context, id int64, use func(*io.SectionReader) error) error {
	var image storedImage
	err := g.pictures.FindOne(context.WithoutCancel(ctx), bson.M{"_id": id}).Decode(&image)
	if errors.Is(err, mongo.ErrNoDocuments) {
		return fs.ErrNotExist
	}
	if err != nil {
		return err
	}
	return use(io.NewSectionReader(bytes.NewReader(image.Data), 0, int64(len(image.Data))))
}

func (g mongoImageStore) remove(ctx context.Context, from block) (bool, error) {
	_, err := g.pictures.DeleteMany(ctx, atLeast("_id", imageID(from.liveItem(0), 0)))
	return false, err
}

func (mongoImageStore) dir(own string) string { return own }

func (g mongoImageStore) close() error {
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	_ = g.client.Disconnect(ctx) // the server may be gone already
	return nil
}
