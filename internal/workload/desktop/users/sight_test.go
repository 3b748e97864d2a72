package users

import (
	"bytes"
	"image"
	"image/color"
	"image/draw"
	"image/jpeg"
	"math/rand/v2"
	"slices"
	"testing"

	"tilemark/internal/workload/desktop/app/documents"
	"tilemark/internal/workload/desktop/users/rfb"
	"tilemark/internal/workload/desktop/wire"
)

func screenOf(picture image.Image, at image.Point) *rfb.Screen {
	whole := image.NewRGBA(image.Rect(0, 0, 700, 520))
	draw.Draw(whole, picture.Bounds().Add(at), picture, image.Point{}, draw.Src)
	s := &rfb.Screen{Width: 700, Height: 520}
	for pixel := range slices.Chunk(whole.Pix, 4) {
		s.Pixels = append(s.Pixels, uint32(pixel[0])<<16|uint32(pixel[1])<<8|uint32(pixel[2]))
	}
	return s
}

func marksOn(s *rfb.Screen) (marks []wire.Mark) {
	for mark := range wire.Marks {
		if showing(mark)(s) {
			marks = append(marks, mark)
		}
	}
	return marks
}

func square(colour color.RGBA, side int) image.Image {
	picture := image.NewRGBA(image.Rect(0, 0, side, side))
	draw.Draw(picture, picture.Rect, image.NewUniform(colour), image.Point{}, draw.Src)
	return picture
}

func TestAMarkIsSeenAnywhereAndItsThumbnailNowhere(t *testing.T) {
	for mark := range wire.Marks {
		at, colour := image.Pt(100+int(mark), 50+3*int(mark)), mark.Colour()
		colour.G += 9
		if seen := marksOn(screenOf(square(colour, 48), at)); !slices.Equal(seen, []wire.Mark{mark}) {
			t.Errorf("mark %d is seen as %v", mark, seen)
		}
		if seen := marksOn(screenOf(square(colour, 32), at)); seen != nil {
			t.Errorf("a thumbnail is seen as %v", seen)
		}
	}
}

func TestFramesAreCountedOnceEachAndPicturesHoldNoMarks(t *testing.T) {
	var all, half frames
	for n, frame := range bytes.SplitAfter(documents.Video(1), []byte{0xff, 0xd9})[:wire.Frames+1] {
		picture, err := jpeg.Decode(bytes.NewReader(frame))
		if err != nil {
			t.Fatal(err)
		}
		s := screenOf(picture, image.Pt(101, 77))
		if want := map[bool]wire.Mark{true: wire.Played, false: wire.Playing}[n == wire.Frames]; !slices.Equal(marksOn(s), []wire.Mark{want}) {
			t.Errorf("frame %d shows %v", n, marksOn(s))
		}
		all.look(s)
		if all.look(s); n%2 == 0 {
			half.look(s)
		}
	}
	if all.seen != wire.Frames || half.seen != wire.Frames/2 {
		t.Errorf("saw %d and %d frames", all.seen, half.seen)
	}
	for seed := range uint64(3) {
		if picture, _ := jpeg.Decode(bytes.NewReader(documents.Site(seed)["0.jpg"])); marksOn(screenOf(picture, image.Point{})) != nil {
			t.Errorf("a picture of seed %d holds a mark", seed)
		}
	}
}

func TestNoKeyIsTypedTwiceRunning(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for range 2000 {
		if text := []rune(wire.Sentence(wire.Number(random))); len(slices.Compact(slices.Clone(text))) != len(text) || len(text) < 8 {
			t.Fatalf("%q", string(text))
		}
	}
}
