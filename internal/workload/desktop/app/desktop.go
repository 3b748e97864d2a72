// Package app is one Linux desktop: a VNC server, a window manager, and the applications that its shortcuts start.
package app

import (
	"context"
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"sync"
	"time"

	"tilemark/internal/node"
	"tilemark/internal/record"
	"tilemark/internal/support/child"
	"tilemark/internal/workload"
	"tilemark/internal/workload/desktop/wire"
)

// The programs of a desktop. Where Debian has a wrapper script, Folder is where the real program is.
var (
	xvnc     = program("Xtigervnc", "tigervnc-standalone-server fonts-dejavu-core", "")
	openbox  = program("openbox", "openbox", "")
	writer   = program("lowriter", "libreoffice-writer", "")
	calc     = program("localc", "libreoffice-calc", "")
	impress  = program("loimpress", "libreoffice-impress", "")
	chromium = program("chromium", "chromium", "/usr/lib/chromium")
	mupdf    = program("mupdf-x11", "mupdf", "/usr/lib/mupdf")
	mpv      = program("mpv", "mpv", "")
	zipper   = program("zip", "zip", "")

	// Programs lists them.
	Programs = []node.Program{xvnc, openbox, writer, calc, impress, chromium, mupdf, mpv, zipper}
)

func program(name, packages, folder string) node.Program {
	return node.Program{Name: name, Packages: packages, Folder: folder, Flavour: node.Desktop}
}

// startTime allows for many desktops that start at once.
const startTime = 5 * time.Minute

// Desktop is a running desktop.
type Desktop struct {
	site workload.Site
	home home
	env  []string
	// base holds the display and the window manager, without which there is no desktop.
	base    []*child.Process
	gateway *gateway
	session *session

	versions func() map[string]string
}

// Start returns once the display takes connections, which is before it shows anything.
func Start(site workload.Site) (_ workload.Server, err error) {
	d := &Desktop{site: site}
	d.versions = sync.OnceValue(d.readVersions)
	defer func() {
		if err != nil {
			err = errors.Join(err, d.Close())
		}
	}()
	ctx, cancel := child.Within(site.Starting, startTime)
	defer cancel()
	d.home, err = newHome(site)
	if err != nil {
		return nil, err
	}
	if err := d.startDisplay(ctx); err != nil {
		return nil, err
	}
	if err := d.startManager(ctx); err != nil {
		return nil, err
	}
	d.session, err = newSession(d)
	if err != nil {
		return nil, err
	}
	d.gateway, err = openGateway(site, d.home.short(displaySocket))
	return d, err
}

func (d *Desktop) start(p node.Program, args ...string) (*child.Process, error) {
	path, err := child.Find(p)
	if err != nil {
		return nil, err
	}
	env := d.env
	if p == chromium { // which puts a socket there, and whose helpers may not look into our descriptors
		env = append(slices.Clip(env), "TMPDIR=/proc/self/cwd/tmp")
	}
	return child.Start(child.Command{Words: append([]string{path}, args...), Dir: d.home.dir, Env: env})
}

var displayNumber = regexp.MustCompile(`(?m)^\d+$`)

// startDisplay lets the server find a free number. It has no port, and no file outside the node's folder.
func (d *Desktop) startDisplay(ctx context.Context) error {
	d.env = []string{
		"HOME=" + d.home.dir, "TMPDIR=" + d.home.path("tmp"), "XDG_RUNTIME_DIR=" + d.home.path("tmp"),
		"XAUTHORITY=" + d.home.path(authorityFile),
		"LC_ALL=C.UTF-8", "SAL_USE_VCLPLUGIN=gen",
		"DBUS_SESSION_BUS_ADDRESS=disabled:", "DBUS_SYSTEM_BUS_ADDRESS=disabled:", "NO_AT_BRIDGE=1",
	}
	server, err := d.start(xvnc, "-displayfd", "1", "-auth", d.home.short(authorityFile),
		"-nolisten", "tcp", "-nolisten", "unix", "-extension", "GLX", "-s", "0",
		"-geometry", fmt.Sprintf("%dx%d", wire.Width, wire.Height), "-depth", "24", "-desktop", string(d.site.Name),
		"-rfbport", "-1", "-rfbunixpath", d.home.short(displaySocket), "-rfbunixmode", "384", // which is 0600
		"-SecurityTypes", "VncAuth", "-PasswordFile", d.home.short(passwordFile), "-AlwaysShared", "-UseBlacklist=0")
	if err != nil {
		return err
	}
	d.base = append(d.base, server)
	if err := server.Await(ctx, func() bool { return displayNumber.Match(server.Output()) }); err != nil {
		return err
	}
	d.env = append(d.env, "DISPLAY=:"+string(displayNumber.Find(server.Output())))
	return nil
}

func (d *Desktop) startManager(ctx context.Context) error {
	manager, err := d.start(openbox,
		"--sm-disable", "--config-file", d.home.short(openboxFile), "--startup", "touch managed")
	if err != nil {
		return err
	}
	d.base = append(d.base, manager)
	return manager.Await(ctx, func() bool {
		_, err := os.Stat(d.home.path("managed"))
		return err == nil
	})
}

// Prepare implements workload.Server. It ends what the last step left open, and removes what that saved.
func (d *Desktop) Prepare(context.Context, record.Load, int) error {
	work := d.home.path(workFolder)
	return errors.Join(d.session.forceQuit(), os.RemoveAll(work), os.Mkdir(work, 0o700))
}

// Death implements workload.Supervisor. It ignores the death of an application, which the user deals with.
func (d *Desktop) Death() error {
	for _, p := range d.base {
		if err := p.Death(); err != nil {
			return err
		}
	}
	return nil
}

// Versions implements workload.Supervisor.
func (d *Desktop) Versions() map[string]string { return d.versions() }

// readVersions asks the package manager, since asking the programs would hold up the start.
func (d *Desktop) readVersions() map[string]string {
	versions := map[string]string{}
	if d.site.Index > 0 {
		return versions
	}
	listed, _ := child.Run(d.site.Starting, child.Command{Dir: d.home.dir, Words: []string{
		"dpkg-query", "-Wf", `${Package} ${Version}\n`,
		"tigervnc-standalone-server", "openbox", "libreoffice-core", "chromium", "mupdf", "mpv",
	}}) // without dpkg, the versions stay unknown
	for _, match := range regexp.MustCompile(`(?m)^(\S+) (\S+)$`).FindAllSubmatch(listed, -1) {
		versions[string(match[1])] = string(match[2])
	}
	return versions
}

// Files implements workload.Supervisor.
func (d *Desktop) Files(context.Context) map[string][]byte {
	return map[string][]byte{"display.log": d.base[0].Output(), "openbox.log": d.base[1].Output()}
}

// Close implements workload.Server.
func (d *Desktop) Close() error {
	if d.gateway != nil {
		d.gateway.close()
	}
	if d.session != nil {
		d.session.close()
	}
	for _, process := range slices.Backward(d.base) {
		process.Close()
	}
	d.home.close()
	return nil
}
