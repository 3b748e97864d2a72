// Package mail is a mail server, bound by small synchronous writes: its users
// send over SMTP, and read, move and delete over IMAP.
package mail

import (
	"fmt"
	"net"
	"time"

	"tilemark/internal/driver"
	"tilemark/internal/node"
	"tilemark/internal/record"
	"tilemark/internal/study"
	"tilemark/internal/workload"
	"tilemark/internal/workload/kit/stack"
	"tilemark/internal/workload/mail/app"
	"tilemark/internal/workload/mail/full"
	"tilemark/internal/workload/mail/users"
	"tilemark/internal/workload/mail/wire"
)

const (
	version           = 1
	role    node.Role = "mail"
	// timeout is also the only bound on the operations that have no latency limit.
	timeout = 10 * time.Second
	// queued is how long a delivery may take, at p95, after Postfix has acknowledged its message.
	queued = 2 * time.Second
	// fewestUsers is the load that sends five messages in the shortest probe.
	fewestUsers = 100
)

// Kind returns the workload "mail".
func Kind() workload.Kind {
	return workload.Kind{Name: "mail", New: func() workload.Definition { return &Settings{Stack: stack.Embedded} }}
}

// Settings is the study's "workload" section.
type Settings struct {
	Stack stack.Kind `study:"stack,oneof=embedded|full" json:"stack"`
}

// Configure implements workload.Workload.
func (s *Settings) Configure(section study.Section) { section.Decode(s) }

// tiers returns the full stack. Only its needs depend on the profile.
func tiers(profile record.Profile, length time.Duration) stack.Stack {
	return stack.Stack{Workload: string(role), Tiers: []stack.Tier{full.Tier(profile, length)}}
}

// Describe implements workload.Workload.
func (s *Settings) Describe() workload.Description {
	d := workload.Description{
		Version: version, Stack: string(s.Stack),
		Nodes: []node.Spec{{Role: role, CPUs: 1}},
		Axes:  map[record.Axis]workload.Range{record.Users: {Start: 1000, Lowest: fewestUsers}},
	}
	if s.Stack == stack.Full {
		return tiers("", 0).Describe(d)
	}
	return d
}

// Rules implements workload.Workload.
func (s *Settings) Rules(load record.Load) record.Rules {
	rules := users.Rules(load.Users, timeout)
	if s.Stack == stack.Full {
		rules.QueueLimit = queued
	}
	return rules
}

// Needs implements workload.Workload. A user holds an IMAP connection, and an SMTP
// connection while it sends, which is a twentieth of the time if every send times out.
func (s *Settings) Needs(load record.Load, profile record.Profile, length time.Duration) workload.Needs {
	n := node.Bytes(load.Users)
	connections := load.Users + load.Users/10 + 1
	needs := workload.Needs{
		Nodes: map[node.Role]node.Needs{role: {
			Descriptors: connections,
			Memory:      64*node.MiB + n*80*node.KiB,
			Disk:        node.Bytes(app.DiskNeeded(load.Users, profile, length)),
		}},
		Drivers: node.Needs{Descriptors: connections, Memory: n * 56 * node.KiB},
		Groups:  max(1, load.Users),
	}
	if s.Stack == stack.Full {
		return tiers(profile, length).Needs(needs, load.Users)
	}
	return needs
}

// Populate implements workload.Workload.
func (s *Settings) Populate(target workload.Target) (driver.Population, error) {
	return users.NewPopulation(target)
}

// Serve implements workload.Workload.
func (s *Settings) Serve(site workload.Site) (workload.Server, error) {
	if s.Stack == stack.Full {
		return tiers(site.Profile, 0).Serve(site)
	}
	return app.Serve(site)
}

const guide = `A sample user is %s, with the password %s. To send it a message and read that back, in Python:
  import imaplib, smtplib
  me, password = %[1]q, %[2]q
  smtplib.SMTP(%s).sendmail(me, [me], "Subject: Hello\r\n\r\nIs anyone there?\r\n")
  inbox = imaplib.IMAP4(%s); inbox.login(me, password); inbox.select()
  print(inbox.fetch("*", "(RFC822)")[1][0][1].decode())`

// Guide implements workload.Guide.
func (s *Settings) Guide(seed uint64, addresses map[workload.Service]string) string {
	const sample wire.Account = 0
	hostAndPort := func(service workload.Service) string {
		host, port, _ := net.SplitHostPort(addresses[service]) // it is a listener's address
		return fmt.Sprintf("%q, %s", host, port)
	}
	return fmt.Sprintf(guide, sample.Address(), sample.Password(seed), hostAndPort(wire.SMTP), hostAndPort(wire.IMAP))
}
