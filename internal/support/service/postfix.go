package service

import (
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"os"
	"strings"
	"time"

	"tilemark/internal/node"
)

// Postfix is the "postfix" command. We do not start the server with it, since it would consult the system's instance.
var Postfix = node.Program{Name: "postfix", Packages: "postfix", Privileges: node.OwnSystem}

const postfixFolder = "/usr/lib/postfix/sbin"

var (
	postfixMaster = node.Program{Name: "master", Packages: "postfix", Folder: postfixFolder}
	postconf      = node.Program{Name: "postconf", Packages: "postfix"}
	postmap       = node.Program{Name: "postmap", Packages: "postfix"}
)

// PostfixServer takes mail for one domain's accounts, queues it, and hands it to Dovecot.
type PostfixServer struct{ *Service }

// Postfix always flushes a queue file before it acknowledges the message.
const postfixMain = `compatibility_level = 3.6
queue_directory = %[1]s/queue
data_directory = %[1]s/queue/data
meta_directory = %[1]s
maillog_file = %[1]s/mail.log
maillog_file_prefixes = %[1]s
myhostname = mail.%[2]s
inet_protocols = %[3]s
max_use = 10000
message_size_limit = %[4]d

# Only known accounts get mail, and nothing leaves.
mydestination =
mynetworks =
relay_domains =
alias_maps =
alias_database =
local_recipient_maps =
local_header_rewrite_clients =
virtual_mailbox_domains = %[2]s
virtual_mailbox_maps = hash:%[1]s/recipients
smtpd_relay_restrictions = reject_unauth_destination
default_transport = error:this server does not relay
relay_transport = $default_transport
local_transport = $default_transport
smtpd_peername_lookup = no
smtp_dns_support_level = disabled
lmtp_dns_support_level = disabled

smtpd_tls_security_level = may
smtpd_tls_chain_files = %[1]s/certificate.pem
smtpd_sasl_auth_enable = yes
smtpd_sasl_type = dovecot
smtpd_sasl_path = %[5]s/auth-postfix
# Many users share a driver's address.
smtpd_client_connection_count_limit = 0

virtual_transport = lmtp:unix:%[5]s/lmtp
initial_destination_concurrency = %[6]d
lmtp_destination_concurrency_limit = %[6]d
queue_run_delay = 1s
minimal_backoff_time = 1s
maximal_backoff_time = 4s
`

// There is no SMTP client among these, and no pickup of local mail.
const postfixServices = `%s inet n - n - %d smtpd
cleanup unix n - n - 0 cleanup
qmgr unix n - n 300 1 qmgr
tlsmgr unix - - n 1000? 1 tlsmgr
rewrite unix - - n - - trivial-rewrite
proxymap unix - - n - - proxymap
bounce unix - - n - 0 bounce
defer unix - - n - 0 bounce
trace unix - - n - 0 bounce
flush unix n - n 1000? 0 flush
error unix - - n - - error
retry unix - - n - - error
lmtp unix - - n - %d lmtp
scache unix - - n - 1 scache
postlog unix-dgram n - n - 1 postlogd
`

// OpenPostfix configures Postfix to deliver a domain's mail, of up to largest bytes each, to a Dovecot server.
// It does not run until Start.
func OpenPostfix(
	ctx context.Context, home Home, certificate tls.Certificate, domain string, largest int, to *DovecotServer,
) (*PostfixServer, error) {
	s, err := openAsRoot(home, Postfix)
	if err != nil {
		return nil, err
	}
	e := &PostfixServer{s}
	s.statistics = e.queueStatistics
	protocol := "ipv4"
	if strings.Contains(home.Host, ":") {
		protocol = "ipv6"
	}
	// A sender has two processes to itself, which take about 3 MiB.
	senders := max(8, min(int(home.Memory/(16*node.MiB)), 32*home.CPUs, 500))
	_, err = s.setUp(
		func() error { return s.writeCertificate(certificate) },
		func() error {
			return s.writeConfig("main.cf", postfixMain, home.Dir, domain, protocol, largest,
				to.path("run"), deliverers(to.home))
		},
		func() error {
			address := net.JoinHostPort(home.Host, home.Port)
			return s.writeConfig("master.cf", postfixServices, address, senders, deliverers(to.home))
		},
		func() error {
			// Backdate main.cf: each of Postfix's programs waits for a newly written one to settle.
			settled := time.Now().Add(-time.Minute)
			return cmp.Or(os.Chtimes(s.path("main.cf"), settled, settled), os.Chmod(s.path("main.cf"), 0o644))
		},
		func() error { return s.detectVersion(ctx, postconf, "-c", home.Dir, "-h", "mail_version") })
	s.versions[Postfix.Name] = s.versions[postconf.Name]
	delete(s.versions, postconf.Name)
	return e, err
}

// Start starts the server with an empty queue, to take mail for the given accounts. It must not be running.
func (e *PostfixServer) Start(ctx context.Context, logins []Login) error {
	var recipients []byte
	for _, login := range logins {
		recipients = fmt.Appendln(recipients, login.Address, "known")
	}
	if err := cmp.Or(e.newQueue(), os.WriteFile(e.path("recipients"), recipients, 0o644)); err != nil {
		return err
	}
	index := launch{program: postmap, args: []string{"-c", e.home.Dir, "hash:" + e.path("recipients")}}
	if _, err := e.run(ctx, index); err != nil {
		return err
	}
	_, err := e.start(ctx, launch{
		program: postfixMaster,
		args:    []string{"-c", e.home.Dir, "-s"},
		ready:   "daemon started",
		log:     e.path("mail.log"),
	})
	return err
}

// Stop ends the server, whatever is in its queue.
func (e *PostfixServer) Stop() { e.stopWithWorkers() }
