package app

import (
	"maps"
	"math"
	"net"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"tilemark/internal/node"
	"tilemark/internal/study"
	"tilemark/internal/workload"
	"tilemark/internal/workload/http/script"
)

// variables holds what each {{name}} stands for in a role's commands and environment.
type variables map[string]string

// place is where a server listens and keeps its files.
type place struct {
	host, port string
	// data is an empty folder. files is where its files are, and is empty without any.
	data, files string
}

// serviceOf returns the name under which a role's port is known. Users look for that of the last.
func (s *Settings) serviceOf(role node.Role) workload.Service {
	if role == s.Roles[len(s.Roles)-1].Name {
		return workload.HTTP
	}
	return workload.Service(role)
}

func variablesOf(own place, server workload.Place) variables {
	cpus := runtime.NumCPU()
	if server.CPUs > 0 {
		cpus = int(math.Ceil(float64(server.CPUs)))
	}
	v := variables{
		"host": own.host, "port": own.port, "data": own.data,
		"cpus": strconv.Itoa(cpus), "number": strconv.Itoa(server.Index + 1),
	}
	if own.files != "" {
		v["files"] = own.files
	}
	addresses := map[string][]string{}
	for _, peer := range server.Peers {
		addresses[string(peer.Role)] = append(addresses[string(peer.Role)], peer.Address)
	}
	for role, all := range addresses {
		v[role+".address"], v[role+".addresses"] = all[0], strings.Join(all, ",")
		v[role+".host"], v[role+".port"], _ = net.SplitHostPort(all[0]) // it is HOST:PORT
	}
	return v
}

// withUsers returns the variables of a command that belongs to a step.
func (v variables) withUsers(users int) variables {
	all := variables{"users": strconv.Itoa(users)}
	maps.Copy(all, v)
	return all
}

func parse(text string) script.Template {
	return script.Parse([]byte(text), script.Always(script.Verbatim))
}

// fillIn returns texts with their variables' values. Each stays one text, whatever those hold.
func (v variables) fillIn(texts ...string) (filled []string) {
	value := func(part *script.Part) string { return v[strings.ToLower(part.Name)] }
	for _, text := range texts {
		filled = append(filled, string(parse(text).Append(nil, value)))
	}
	return filled
}

// checkVariables reports those that a role cannot have, given the roles before it.
func (s *Settings) checkVariables(at study.Section, role Role, hasFiles bool) {
	var own place
	if hasFiles {
		own.files = "."
	}
	var earlier workload.Place
	for _, other := range s.Roles {
		earlier.Peers = append(earlier.Peers, workload.Endpoint{Role: other.Name})
	}
	known := variablesOf(own, earlier)
	known.check(at.Key("command"), role.Command...)
	known.check(at.Key("args"), role.Args...)
	known.check(at.Key("ready").Key("command"), role.Ready.Command...)
	known.withUsers(0).check(at.Key("load"), role.Load...)
	known.withUsers(0).check(at.Key("audit"), role.Audit...)
	for _, key := range at.Key("env").Keys() {
		known.check(at.Key("env").Key(key), role.Env[key])
	}
}

func (v variables) check(at study.Section, texts ...string) {
	for i, text := range texts {
		for _, part := range parse(text) {
			if _, known := v[strings.ToLower(part.Name)]; known || part.Source == script.None {
				continue
			}
			advice := study.Suggest(part.Name, slices.Sorted(maps.Keys(v)))
			if role, _, ofPeer := strings.Cut(part.Name, "."); ofPeer && role != "" {
				advice = "; a role knows the address, addresses, host and port of each role before it"
			}
			at.Index(i).Faultf("unknown variable {{%s}}%s", part.Name, advice)
		}
	}
}
