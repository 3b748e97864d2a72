package service

import (
	"cmp"
	"context"
	"crypto/pbkdf2"
	"crypto/rand"
	"crypto/sha1"
	"crypto/tls"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"tilemark/internal/node"
	"tilemark/internal/support/child"
)

// Dovecot is the IMAP server's program.
var Dovecot = node.Program{Name: "dovecot", Packages: "dovecot-imapd dovecot-lmtpd", Privileges: node.OwnSystem}

var doveadm = node.Program{Name: "doveadm", Packages: "dovecot-core"}

// MailOwner owns every maildir.
var MailOwner = Owner{child.NobodyID, child.NobodyID}

// Expunged is the folder in which Dovecot keeps what is deleted or expires.
const Expunged = "Expunged"

// Login is a mail account.
type Login struct{ Address, Password string }

// Maildirs is what Dovecot serves.
type Maildirs struct {
	// Root holds a maildir for each login, named by its address.
	Root   string
	Logins []Login
	// Rounds is the number of PBKDF2 rounds for the passwords.
	Rounds  int
	Folders []Folder
}

// Folder is a mail folder that every account has. A delivery to the account expires the oldest messages beyond Most.
type Folder struct {
	Name string
	Most int
}

// DovecotServer serves IMAP on its port, and does delivery and authentication for Postfix.
type DovecotServer struct{ *Service }

// Each process serves many sessions: one for each would take several times the memory.
// The sessions of an imap process wait for each other's flushes, so it has few.
const sessionsPerProcess, sessionsPerProxy = 100, 1000

// DovecotDescriptors is how many descriptors Dovecot's busiest process opens.
const DovecotDescriptors = 2*sessionsPerProxy + 512

const dovecotConfig = `base_dir = %[1]s/run
state_dir = %[1]s/run
listen = %[2]s
protocols = imap lmtp
log_path = /dev/stderr
postmaster_address = postmaster@localhost
default_vsz_limit = 0
default_client_limit = 2000

ssl = yes
ssl_cert = <%[1]s/certificate.pem
ssl_key = <%[1]s/certificate.pem
disable_plaintext_auth = no
auth_mechanisms = plain
passdb {
  driver = passwd-file
  args = %[1]s/logins
}
userdb {
  driver = passwd-file
  args = %[1]s/logins
}

mail_location = maildir:~
mail_fsync = always
mail_save_crlf = yes
maildir_very_dirty_syncs = yes
mail_plugins = lazy_expunge
plugin {
  lazy_expunge = ` + Expunged + `
}
namespace inbox {
  inbox = yes
%[4]s}

service imap-login {
  inet_listener imap {
    port = %[3]s
  }
  inet_listener imaps {
    port = 0
  }
  service_count = 0
  client_limit = %[5]d
  process_min_avail = %[6]d
  process_limit = %[7]d
}
service imap {
  service_count = 0
  client_limit = %[8]d
  process_min_avail = %[6]d
  process_limit = %[9]d
}
service lmtp {
  process_min_avail = %[6]d
  process_limit = %[10]d
  unix_listener lmtp {
    user = postfix
    mode = 0600
  }
}
service auth {
  unix_listener auth-postfix {
    user = postfix
    mode = 0600
  }
}
service stats {
  unix_listener stats-writer {
    mode = 0666
  }
}

metric logins {
  filter = event=auth_request_finished
}
metric imap_command {
  filter = event=imap_command_finished
  group_by = cmd_name tagged_reply_state
}
metric deliveries {
  filter = event=mail_delivery_finished
}
`

// deliverers is how many deliveries go on at once. Each mostly waits for the disk.
func deliverers(home Home) int { return min(8*home.CPUs, 128) }

// OpenDovecot prepares Dovecot's folder. The server does not run until Start.
func OpenDovecot(ctx context.Context, home Home, certificate tls.Certificate) (*DovecotServer, error) {
	s, err := openAsRoot(home, Dovecot)
	if err != nil {
		return nil, err
	}
	m := &DovecotServer{s}
	s.statistics = func(ctx context.Context) ([]byte, error) { return m.admin(ctx, "-f", "tab", "stats", "dump") }
	_, err = s.setUp(
		func() error { return s.detectVersion(ctx, Dovecot, "--version") },
		func() error { return s.writeCertificate(certificate) })
	return m, err
}

func (m *DovecotServer) admin(ctx context.Context, args ...string) ([]byte, error) {
	return m.run(ctx, launch{program: doveadm, args: append([]string{"-c", m.path("dovecot.conf")}, args...)})
}

// Start serves the maildirs, with room for two sessions for each, and returns once they are indexed.
// The server must not be running.
func (m *DovecotServer) Start(ctx context.Context, maildirs Maildirs) error {
	var folders strings.Builder
	for _, f := range maildirs.Folders {
		fmt.Fprintf(&folders, "  mailbox %s {\n    autoexpunge_max_mails = %d\n  }\n", f.Name, f.Most)
	}
	sessions := 2 * len(maildirs.Logins)
	cpus := min(m.home.CPUs, 64)
	err := cmp.Or(os.RemoveAll(m.path("run")), m.writeLogins(maildirs),
		m.writeConfig("dovecot.conf", dovecotConfig, m.home.Dir, m.home.Host, m.home.Port, folders.String(),
			sessionsPerProxy, cpus, sessions/sessionsPerProxy+cpus+1,
			sessionsPerProcess, sessions/sessionsPerProcess+cpus+1, 2*deliverers(m.home)))
	if err != nil {
		return err
	}
	server := launch{program: Dovecot, args: []string{"-F", "-c", m.path("dovecot.conf")}, ready: "starting up"}
	if _, err := m.start(ctx, server); err != nil || sessions == 0 {
		return err
	}
	// Index now, or each folder's first use would pay for its index. The caller flushes them all at once.
	_, err = m.admin(ctx, "-o", "mail_fsync=never", "mailbox", "status", "-A", "-t", "messages", "*")
	return err
}

func (m *DovecotServer) writeLogins(maildirs Maildirs) error {
	var file []byte
	for _, login := range maildirs.Logins {
		salt := rand.Text()[:16]
		// Dovecot's scheme has no other hash.
		hash, err := pbkdf2.Key(sha1.New, login.Password, []byte(salt), maildirs.Rounds, sha1.Size)
		if err != nil {
			return err
		}
		file = fmt.Appendf(file, "%s:{PBKDF2}$1$%s$%d$%x:%d:%d::%s\n",
			login.Address, salt, maildirs.Rounds, hash,
			MailOwner.UID, MailOwner.GID, filepath.Join(maildirs.Root, login.Address))
	}
	reader, err := ownerNamed("dovecot")
	if err = cmp.Or(err, m.writePrivate("logins", file)); err != nil {
		return err
	}
	return reader.Chown(m.path("logins"))
}

// Stop ends the server and all its sessions.
func (m *DovecotServer) Stop() { m.stopWithWorkers() }
