// Package full is the mail workload's server side on Postfix and Dovecot: it runs them, fills their
// maildirs, and audits those.
package full

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"strings"
	"time"

	"tilemark/internal/node"
	"tilemark/internal/record"
	"tilemark/internal/support/service"
	"tilemark/internal/workload"
	"tilemark/internal/workload/kit/datagen"
	"tilemark/internal/workload/kit/serve"
	"tilemark/internal/workload/kit/stack"
	"tilemark/internal/workload/mail/app"
	"tilemark/internal/workload/mail/wire"
)

// Tier returns the stack's only tier, with the needs of a step of the given length.
func Tier(profile record.Profile, length time.Duration) stack.Tier {
	return stack.Tier{
		Tier:  workload.Tier{Leads: true, Programs: []node.Program{service.Postfix, service.Dovecot}},
		Needs: func(users int) node.Needs { return needs(users, profile, length) },
		Serve: open,
	}
}

func needs(users int, profile record.Profile, length time.Duration) node.Needs {
	const (
		// An account has its folders and their indexes.
		filesPerAccount = 25
		// Each recipient has a copy, which is kept for the audit even once it has expired.
		filesPerSend = 5
		// A file system may have no more than one inode for so many bytes. That outweighs what the files hold.
		bytesPerFile = 64 * node.KiB
	)
	_, accounts, letters := app.StockOf(0, profile).Count(users)
	letters += int(float64(users*filesPerSend) * length.Seconds() / wire.SendPeriod.Seconds())
	return node.Needs{
		Descriptors: service.DovecotDescriptors,
		Memory:      96*node.MiB + node.Bytes(users)*400*node.KiB,
		Disk:        64*node.MiB + node.Bytes(accounts*filesPerAccount+letters)*bytesPerFile,
	}
}

// server turns everyone away until Prepare has succeeded.
type server struct {
	site     workload.Site
	maildirs maildirs
	postfix  *service.PostfixServer
	dovecot  *service.DovecotServer
}

var _ workload.Supervisor = (*server)(nil)

func open(site workload.Site) (workload.Server, error) {
	smtp, err := stack.HomeOf(site, wire.SMTP)
	imap, imapErr := stack.HomeOf(site, wire.IMAP)
	if err := cmp.Or(err, imapErr); err != nil {
		return nil, err
	}
	dir := smtp.Dir
	smtp.Dir, imap.Dir = dir+"-postfix", dir+"-dovecot"
	s := &server{
		site:     site,
		maildirs: maildirs{dir: dir, stock: app.StockOf(site.Seed, site.Profile), owner: service.MailOwner},
	}
	s.dovecot, err = service.OpenDovecot(site.Starting, imap, site.Certificate)
	if err != nil {
		return nil, err
	}
	s.postfix, err = service.OpenPostfix(
		site.Starting, smtp, site.Certificate, wire.Domain, app.LargestMessage, s.dovecot)
	if err != nil {
		return nil, err
	}
	return s, nil
}

// Prepare starts both services anew, on an empty queue and on mailboxes that hold only their stock.
// Users must log in again.
func (s *server) Prepare(ctx context.Context, load record.Load, _ int) error {
	if err := s.prepare(ctx, load.Users); err != nil {
		return fmt.Errorf("preparing Postfix and Dovecot for %d users: %w", load.Users, err)
	}
	return nil
}

func (s *server) prepare(ctx context.Context, users int) error {
	s.stop()
	if err := s.maildirs.fill(ctx, users); err != nil {
		return err
	}
	size := s.maildirs.stock.Size
	served := service.Maildirs{
		Root: s.maildirs.root(), Rounds: serve.PasswordRounds,
		// Dovecot expires each folder by itself.
		Folders: []service.Folder{{Name: wire.Inbox, Most: size + 1}, {Name: wire.Archive, Most: size / 10}},
	}
	_, accounts, _ := s.maildirs.stock.Count(users)
	for account := range wire.Account(accounts) {
		login := service.Login{Address: account.Address(), Password: account.Password(s.site.Seed)}
		served.Logins = append(served.Logins, login)
	}
	if err := s.dovecot.Start(ctx, served); err != nil {
		return err
	}
	if err := s.postfix.Start(ctx, served.Logins); err != nil {
		return err
	}
	return datagen.Flush(ctx, s.maildirs.dir)
}

func (s *server) stop() {
	s.postfix.Stop()
	s.dovecot.Stop()
}

func (s *server) Close() error {
	s.stop()
	return nil
}

func (s *server) Versions() map[string]string {
	versions := s.postfix.Versions()
	maps.Copy(versions, s.dovecot.Versions())
	return versions
}

func (s *server) Death() error { return cmp.Or(s.dovecot.Death(), s.postfix.Death()) }

func (s *server) Files(ctx context.Context) map[string][]byte {
	files := map[string][]byte{}
	for prefix, from := range map[string]*service.Service{"postfix": s.postfix.Service, "dovecot": s.dovecot.Service} {
		for name, content := range from.Files(ctx) {
			if !strings.HasPrefix(name, prefix) {
				name = prefix + "-" + name
			}
			files[name] = content
		}
	}
	return files
}
