// Package appliance builds the images that nodes start from, out of Debian's packages. They hold no
// agent, so a new binary needs no new image. What has been built is kept in the user's cache.
package appliance

import (
	"crypto/sha256"
	"embed"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"tilemark/internal/node"
)

//go:embed files
var files embed.FS

// Format is the form of an image.
type Format string

// The formats.
const (
	OCI   Format = "oci"
	Qcow2 Format = "qcow2"
	OVA   Format = "ova"
)

// Flavours and Formats list them.
var (
	Flavours = []node.Flavour{node.Embedded, node.Full, node.Desktop}
	Formats  = []Format{OCI, Qcow2, OVA}
)

const (
	suite = "bookworm"
	// addedFolder is where agents look for programs that are not Debian's.
	addedFolder = "/opt/tilemark"
	// bootPackages has one kernel for every hypervisor, so that their results compare.
	bootPackages = "ca-certificates linux-image-cloud-amd64 busybox-static kmod e2fsprogs"
)

var (
	flavourPackages = map[node.Flavour]string{
		node.Full: "fio iperf3 hpcc libopenblas0-pthread redis-server redis-tools haproxy keepalived " +
			"nginx apache2 rabbitmq-server postgresql mariadb-server postfix dovecot-imapd dovecot-lmtpd",
		node.Desktop: "tigervnc-standalone-server tigervnc-tools openbox libreoffice-writer libreoffice-calc " +
			"libreoffice-impress chromium mupdf mpv fonts-dejavu-core zip",
	}
	formatPackages = map[Format]string{
		OCI:   "ca-certificates",
		Qcow2: bootPackages + " qemu-guest-agent docker.io",
		OVA:   bootPackages + " open-vm-tools openssl",
	}
)

// Image is one that can be built.
type Image struct {
	Flavour node.Flavour
	Format  Format
	// Mirror is a Debian mirror to use in place of Debian's own.
	Mirror string
	// Add lists folders, each with its programs in "bin", to copy into addedFolder.
	Add []string
	// Log gets the tools' output. It may be nil.
	Log io.Writer
}

func (i Image) packages() []string {
	return strings.Fields(formatPackages[i.Format] + " " + flavourPackages[i.Flavour])
}

// cached returns where the image is kept: a file system as a tar archive, or a disk.
// Its name covers all that goes into it.
func (i Image) cached() (string, error) {
	sum := sha256.New()
	fmt.Fprintln(sum, suite, node.Remote(), i.packages(), i.Mirror)
	err := fs.WalkDir(files, ".", func(name string, _ fs.DirEntry, err error) error {
		content, _ := files.ReadFile(name) // a folder has none
		sum.Write(content)
		return err
	})
	for _, folder := range i.Add {
		err = errors.Join(err, filepath.Walk(folder, func(name string, info fs.FileInfo, err error) error {
			if err == nil {
				fmt.Fprintln(sum, name, info.Size(), info.ModTime().UnixNano())
			}
			return err
		}))
	}
	cache, cacheErr := os.UserCacheDir()
	extensions := map[Format]string{OCI: "tar", Qcow2: "qcow2", OVA: "ova"}
	name := fmt.Sprintf("%s-%x.%s", i.Flavour, sum.Sum(nil)[:6], extensions[i.Format])
	return filepath.Join(cache, "tilemark", name), errors.Join(err, cacheErr)
}

// Check returns what keeps the image from being built, unless it is there already.
func (i Image) Check() error {
	path, err := i.cached()
	if _, absent := os.Stat(path); err != nil || absent == nil {
		return err
	}
	if architecture := node.Remote(); !architecture.Native() {
		return fmt.Errorf("it can be built only on Linux on %s; run `tilemark image build` there, "+
			"and copy the file that it keeps in its cache to %s", architecture, path)
	} else if i.Format != OCI && architecture != "amd64" {
		return errors.New("disks can be built only on and for amd64")
	}
	return thisBuilder().check(i, filepath.Dir(path))
}

func searchPath() string { return os.Getenv("PATH") + ":/usr/sbin:/sbin" }
