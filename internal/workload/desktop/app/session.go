package app

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"syscall"

	"tilemark/internal/node"
	"tilemark/internal/support/child"
	"tilemark/internal/workload/desktop/wire"
)

// session starts the application of each shortcut, which the window manager writes to a pipe.
// It tells the user nothing.
type session struct {
	*Desktop
	pipe           *os.File
	writeDocuments func() error

	mu sync.Mutex
	// quit cancels open, which ends the applications that have been started since the last quit.
	open     context.Context
	quit     context.CancelFunc
	running  sync.WaitGroup
	homePage *child.Process
	copies   int
	// exclusive has a lock each for LibreOffice and Chromium, which is held while the program runs.
	// A second instance would hand its document to one that is on its way out.
	exclusive map[string]*sync.Mutex
}

func newSession(d *Desktop) (_ *session, err error) {
	s := &session{
		Desktop:        d,
		writeDocuments: sync.OnceValue(d.home.writeDocuments),
		quit:           func() {},
		exclusive:      map[string]*sync.Mutex{officeFolder: {}, chromium.Name: {}},
	}
	if err := syscall.Mkfifo(d.home.path(shortcutsPipe), 0o600); err != nil {
		return nil, err
	}
	s.pipe, err = os.OpenFile(d.home.path(shortcutsPipe), os.O_RDWR, 0)
	if err != nil {
		return nil, err
	}
	if err := s.forceQuit(); err != nil {
		return nil, errors.Join(err, s.pipe.Close())
	}
	go func() {
		for lines := bufio.NewScanner(s.pipe); lines.Scan(); {
			for _, key := range lines.Text() {
				s.report(s.press(wire.Shortcut(key)))
			}
		}
	}()
	return s, nil
}

func (s *session) report(err error) {
	if err != nil {
		s.site.Log.Warn("an application failed", "error", err)
		s.site.Fault(err)
	}
}

func (s *session) press(key wire.Shortcut) error {
	if key == wire.ForceQuit {
		return s.forceQuit()
	} else if err := s.writeDocuments(); err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.copies++
	ctx, n := s.open, s.copies
	s.running.Go(func() { s.report(s.launch(ctx, key, n)) })
	return nil
}

// launch returns when the application has ended.
func (s *session) launch(ctx context.Context, key wire.Shortcut, n int) error {
	switch key {
	case wire.Writer:
		return s.office(ctx, writer, textFile, n)
	case wire.Calc:
		return s.office(ctx, calc, sheetFile, n)
	case wire.Impress:
		return s.office(ctx, impress, slidesFile, n)
	case wire.Reader:
		return s.run(ctx, mupdf, reportFile)
	case wire.Browser:
		s.exclusive[chromium.Name].Lock()
		defer s.exclusive[chromium.Name].Unlock()
		own := []string{"--user-data-dir=" + s.home.path("browser"), fileURL(s.home.path("site/0.html"))}
		return s.run(ctx, chromium, slices.Concat(browserFlags, own)...)
	case wire.Player:
		return s.run(ctx, mpv, "--no-config", "--really-quiet", "--load-scripts=no", "--osc=no", "--ytdl=no",
			"--vo=x11", "--no-audio", "--keep-open=yes", "--video-unscaled=yes",
			"--no-keepaspect-window", "--demuxer-lavf-format=mjpeg",
			fmt.Sprint("--demuxer-lavf-o=framerate=", wire.FrameRate), videoFile)
	case wire.Archiver:
		archive := s.home.path(filepath.Join(workFolder, "letters.zip"))
		_ = os.Remove(archive) // zip would add to the last one
		if err := s.run(ctx, zipper, "-qr", archive, mailFolder); err != nil {
			return err
		}
		return s.run(ctx, mupdf, archivedPage)
	default:
		return nil
	}
}

// browserFlags cut Chromium off from the network, since no name resolves. They turn its sandbox off, which cannot
// be had in a container or as root; it sees only our pages.
var browserFlags = []string{
	"--host-resolver-rules=MAP * ~NOTFOUND", "--no-proxy-server", "--disable-background-networking",
	"--disable-component-update", "--disable-sync", "--no-pings",
	"--disable-features=MediaRouter,Translate,OptimizationHints", "--no-sandbox", "--test-type",
	"--no-first-run", "--no-default-browser-check", "--password-store=basic",
	"--start-maximized", "--disable-gpu", "--disable-dev-shm-usage", "--disable-breakpad",
	"--hide-crash-restore-bubble", "--force-color-profile=srgb", "--log-level=3",
}

func fileURL(path string) string { return (&url.URL{Scheme: "file", Path: path}).String() }

// office opens a new copy of a document, so that every pass does the same work, and the audit finds each save.
func (s *session) office(ctx context.Context, p node.Program, original string, n int) error {
	content, err := os.ReadFile(s.home.path(original))
	name := s.home.path(fmt.Sprintf("%s/%d-%s", workFolder, n, original))
	if err := errors.Join(err, os.WriteFile(name, content, 0o600)); err != nil {
		return err
	}
	s.exclusive[officeFolder].Lock()
	defer s.exclusive[officeFolder].Unlock()
	profile := "-env:UserInstallation=" + fileURL(s.home.path(officeFolder))
	return s.run(ctx, p, profile, "--nologo", "--norestore", "--nolockcheck", fileURL(name))
}

func (s *session) run(ctx context.Context, p node.Program, args ...string) error {
	if ctx.Err() != nil {
		return nil
	}
	process, err := s.start(p, args...)
	if err != nil {
		return err
	}
	defer process.Close()
	select {
	case <-process.Ended():
		return process.Wait(context.WithoutCancel(ctx))
	case <-ctx.Done():
		kill(process)
		return nil
	}
}

// forceQuit ends all applications, so that only the home page is on the screen.
func (s *session) forceQuit() (err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.quit()
	s.running.Wait()
	s.open, s.quit = context.WithCancel(context.Background())
	if s.homePage != nil && s.homePage.Death() != nil {
		s.homePage.Close()
		s.homePage = nil
	}
	if s.homePage == nil {
		s.homePage, err = s.start(mupdf, homePage)
	}
	return err
}

func (s *session) close() {
	_ = s.pipe.Close() // nothing was written through it
	s.mu.Lock()
	defer s.mu.Unlock()
	s.quit()
	s.running.Wait()
	if s.homePage != nil {
		s.homePage.Close()
	}
}
