// Package app deploys an application that the study describes, and drives it as the http workload drives a service.
package app

import (
	"crypto/sha256"
	"fmt"
	"time"

	"tilemark/internal/node"
	"tilemark/internal/record"
	"tilemark/internal/study"
	"tilemark/internal/workload"
	"tilemark/internal/workload/http"
	"tilemark/internal/workload/http/script"
)

const version = 1

// Kind returns the workload "app".
func Kind() workload.Kind {
	return workload.Kind{Name: "app", New: func() workload.Definition { return new(Settings) }}
}

// Settings is an application, and its users.
type Settings struct {
	http.Service
	// Roles is in the order of starting. Users connect to the last.
	Roles []Role
	// archives holds the roles' files. They are only in the controller, which sends each to its own nodes.
	archives map[node.Role]archive
}

// Configure implements workload.Workload.
func (s *Settings) Configure(section study.Section) {
	given := struct {
		Roles []roleSettings `study:"roles,required"`
		URL   string         `study:"url"`
		http.Keys
	}{URL: "http://localhost", Keys: http.DefaultKeys()}
	section.Decode(&given)
	s.Compile(section, given.URL, given.Keys)
	s.addRoles(section.Key("roles"), given.Roles)
}

// mostServers is how many nodes a role can have.
const mostServers = 1000

// Describe implements workload.Workload.
func (s *Settings) Describe() workload.Description {
	d := s.Service.Describe()
	d.Version, d.Elsewhere, d.UserService = version, false, len(s.Origins) > 1
	for axis := range d.Axes {
		d.Axes[axis] = workload.Range{Start: 20, Lowest: 1}
	}
	d.Requests = s.digestOfRequests()
	d.Tiers = map[node.Role]workload.Tier{}
	build := sha256.New()
	for i, role := range s.Roles {
		tier := workload.Tier{
			Most: mostServers, Opaque: true, Programs: role.programs(), NeedsImage: role.Command == nil,
		}
		if i > 0 {
			tier.After = []node.Role{s.Roles[i-1].Name}
		}
		d.Tiers[role.Name] = tier
		d.Nodes = append(d.Nodes, role.spec())
		fmt.Fprintf(build, "%s %x\n", role.Name, s.archives[role.Name].digest)
	}
	if len(s.archives) > 0 {
		d.Build = fmt.Sprintf("%.6x", build.Sum(nil))
	}
	return d
}

func (s *Settings) digestOfRequests() string {
	digest := sha256.New()
	written := func(t script.Template) string {
		text := t.Append(nil, func(part *script.Part) string { return part.Name })
		return study.MaskCredentials(string(text), func(string) string { return "" })
	}
	for _, op := range s.Operations {
		fmt.Fprintf(digest, "%s %q %q %v %v\n", op.Method, written(op.Target), written(op.Body), op.Pause, op.Redirects)
	}
	return fmt.Sprintf("%x", digest.Sum(nil))
}

// Rules implements workload.Workload. Instances of one application are judged together, as built-in ones are.
func (s *Settings) Rules(load record.Load) record.Rules {
	rules := s.Service.Rules(load)
	rules.Literal = false
	return rules
}

// Needs implements workload.Workload. Of a node's needs, only its files are known.
func (s *Settings) Needs(load record.Load, profile record.Profile, length time.Duration) workload.Needs {
	needs := s.Service.Needs(load, profile, length)
	needs.Nodes = map[node.Role]node.Needs{}
	for role, files := range s.archives {
		needs.Nodes[role] = node.Needs{Disk: node.Bytes(len(files.content))}
	}
	return needs
}

// Files implements workload.Shipper.
func (s *Settings) Files(role node.Role) []byte { return s.archives[role].content }
