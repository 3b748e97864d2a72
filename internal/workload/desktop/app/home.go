package app

import (
	"crypto/des"
	"crypto/rand"
	_ "embed"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"tilemark/internal/storage/rawdisk"
	"tilemark/internal/workload"
	"tilemark/internal/workload/desktop/app/documents"
	"tilemark/internal/workload/desktop/wire"
	"tilemark/internal/workload/kit/datagen"
)

var (
	//go:embed files/openbox.xml
	openboxSettings string
	//go:embed files/libreoffice.xcu
	officeSettings []byte
)

// What is in a home folder. The work folder has the copies that the user opens, one for each time.
const (
	authorityFile, passwordFile, displaySocket = "xauthority", "vncpasswd", "vnc.sock"
	openboxFile, shortcutsPipe                 = "openbox.xml", "shortcuts"
	officeFolder, workFolder, mailFolder       = "office", "work", "letters"
	homePage, archivedPage, reportFile         = "home.pdf", "archived.pdf", "report.pdf"
	textFile, sheetFile, slidesFile, videoFile = "text.odt", "sheet.ods", "slides.odp", "video.mjpeg"
)

// home is the user's folder.
type home struct {
	dir  string
	held *os.File
	seed uint64
}

func (h home) path(name string) string { return filepath.Join(h.dir, name) }

// short names a file briefly enough for a socket, however long the folder's name is.
func (h home) short(name string) string { return rawdisk.Path(h.held) + "/" + name }

func (h home) close() { _ = h.held.Close() } // it is only read, and may be nil

// newHome writes all that it takes to show the desktop.
func newHome(site workload.Site) (h home, err error) {
	h = home{dir: filepath.Join(site.Dir, "home"), seed: datagen.New(site.Seed, "desktop", site.Index).Uint64()}
	if err := errors.Join(os.MkdirAll(h.path("tmp"), 0o700), os.MkdirAll(h.path(workFolder), 0o700)); err != nil {
		return h, err
	}
	h.held, err = os.Open(h.dir)
	if err != nil {
		return h, err
	}
	const keybind = `<keybind key="W-%c"><action name="Execute">` +
		`<command>sh -c "echo %[1]c >%s"</command></action></keybind>`
	var shortcuts strings.Builder
	for _, key := range wire.Applications {
		fmt.Fprintf(&shortcuts, keybind, key, shortcutsPipe)
	}
	return h, h.write(map[string][]byte{
		authorityFile: xauthority(),
		passwordFile:  vncPassword(wire.Password(site.Secret, site.Name)),
		homePage:      documents.Notice(h.seed, wire.Home),
		openboxFile:   []byte(strings.Replace(openboxSettings, "<!-- applications -->", shortcuts.String(), 1)),
	})
}

// writeDocuments writes the rest of the folder.
// That is left until the first pass, so that it is no part of the time to start.
func (h home) writeDocuments() error {
	files := map[string][]byte{
		officeFolder + "/user/registrymodifications.xcu": officeSettings,

		textFile: documents.Text(h.seed), sheetFile: documents.Sheet(h.seed), slidesFile: documents.Slides(h.seed),
		reportFile: documents.Report(h.seed), archivedPage: documents.Notice(h.seed, wire.Archived),
		videoFile: documents.Video(h.seed),
	}
	for name, content := range documents.Site(h.seed) {
		files["site/"+name] = content
	}
	letters := datagen.New(h.seed, "letters")
	for n := range 100 {
		files[fmt.Sprintf("%s/%d.txt", mailFolder, n)] = []byte(letters.Text(40 << 10))
	}
	return h.write(files)
}

func (h home) write(files map[string][]byte) error {
	for name, content := range files {
		path := h.path(name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, content, 0o600)); err != nil {
			return err
		}
	}
	return nil
}

// xauthority has one random cookie, for any host and any display.
func xauthority() []byte {
	const scheme = "MIT-MAGIC-COOKIE-1"
	cookie := make([]byte, 16)
	_, _ = rand.Read(cookie) // which never fails
	entry := []byte{0xff, 0xff, 0, 0, 0, 0, 0, byte(len(scheme))}
	entry = append(entry, scheme...)
	entry = append(entry, 0, byte(len(cookie)))
	return append(entry, cookie...)
}

// vncPassword obfuscates a password with the key that all VNC servers share.
func vncPassword(password string) []byte {
	cipher, _ := des.NewCipher([]byte{0xe8, 0x4a, 0xd6, 0x60, 0xc4, 0x72, 0x1a, 0xe0}) // which is a valid length
	obfuscated := make([]byte, des.BlockSize)
	cipher.Encrypt(obfuscated, []byte(password))
	return obfuscated
}
