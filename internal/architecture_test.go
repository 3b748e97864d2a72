// Package internal has no code of its own. Its tests are the house rules.
package internal

import (
	"go/parser"
	"go/token"
	"io/fs"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
)

// mayImport gives, for each package at the top or in a group, the others that it and its subpackages may import.
var mayImport = map[string][]string{
	"node":       {},
	"record":     {},
	"textfile":   {},
	"study":      {"node", "record", "textfile"},
	"schema":     {"record", "study"},
	"toolout":    {"record", "textfile"},
	"importer":   {"record", "toolout"},
	"service":    {"node", "child", "port"},
	"port":       {},
	"convert":    {"study", "textfile"},
	"transcript": {"study", "workload", "report/phrase"},
	"power":      {"record", "study", "toolout", "child", "node", "textfile"},
	"telemetry":  {"node", "record"},
	"machine":    {"study"},
	"conclude":   {"record", "qos", "score", "search", "compare", "carryover", "power"},
	"verify":     {"record", "runfolder", "qos", "conclude"},
	"compare":    {"record", "carryover"},
	"carryover":  {"record"},
	"child":      {"node"},
	"rawdisk":    {},
	"scratch":    {},
	"iofilter":   {"node", "study", "rawdisk"},
	"search":     {"record"},
	"score":      {"record"},
	"qos":        {"record", "score"},
	"driver":     {"record"},
	"runfolder":  {"record", "textfile"},
	"report":     {"record", "runfolder", "study"},
	"progress":   {"record", "report/phrase"},
	"exporter":   {"record", "progress"},
	"platform":   {"node", "record", "study", "child", "machine", "telemetry", "iofilter", "rawdisk", "textfile"},
	"workload":   {"node", "record", "study", "driver", "textfile", "child", "toolout", "service", "port", "iofilter", "rawdisk"},
	"appliance":  {"node"},
	"agent":      {"node", "record", "driver", "workload", "child", "port", "telemetry", "rawdisk"},
	"sample":     {"agent", "platform", "record", "scratch", "workload"},
	"topology":   {"node", "agent", "driver", "telemetry", "workload"},
	"deploy":     {"node", "record", "agent", "driver", "platform", "topology", "workload"},
	"step":       {"node", "record", "agent", "conclude", "deploy", "machine", "platform", "progress", "qos", "telemetry", "topology", "workload"},
	"plan":       {"node", "record", "study", "agent", "carryover", "compare", "conclude", "machine", "platform", "power", "progress", "report/phrase", "search", "step", "topology", "workload"},
	"action":     {"node", "record", "study", "deploy", "plan", "platform", "step", "topology", "workload"},
	"testbed":    {"node", "record", "study", "deploy", "driver", "machine", "plan", "platform", "power", "topology"},
	"run":        {"node", "record", "child", "compare", "conclude", "deploy", "machine", "plan", "platform", "progress", "qos", "runfolder", "sample", "scratch", "step", "telemetry", "testbed", "textfile", "verify", "workload"},
}

// ungrouped returns a package's path without the folder that only groups it with others. Each of those has its own rule.
func ungrouped(name string) string {
	group, rest, nested := strings.Cut(name, "/")
	if nested && slices.Contains([]string{"host", "importer", "judge", "live", "storage", "support"}, group) {
		return rest
	}
	return name
}

// violation says why a package must not import another, or returns "".
func violation(from, to string) string {
	from, to = ungrouped(from), ungrouped(to)
	top, _, _ := strings.Cut(from, "/")
	other, _, _ := strings.Cut(to, "/")
	sides := []string{path.Base(from), path.Base(to)}
	allowed, known := mayImport[top]
	switch {
	case top == "cli" || strings.HasSuffix(from, "test") || from == "platform/fake":
		return ""
	case !known:
		return "the package has no rule"
	case slices.Contains(sides, "app") && slices.Contains(sides, "users"):
		return "an application and its users share only the wire format"
	case top == other || slices.Contains(allowed, to):
		return ""
	case other == "workload" || other == "platform" || other == "action":
		return "only cli knows the kinds"
	case slices.Contains(allowed, other):
		return ""
	default:
		return "it is not among " + strings.Join(allowed, ", ")
	}
}

func TestImportRules(t *testing.T) {
	imports := 0
	err := filepath.WalkDir(".", func(name string, _ fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(name, ".go") || strings.HasSuffix(name, "_test.go") {
			return err
		}
		file, err := parser.ParseFile(token.NewFileSet(), name, nil, parser.ImportsOnly)
		if err != nil {
			return err
		}
		for _, spec := range file.Imports {
			imported, _ := strconv.Unquote(spec.Path.Value)
			if to, ours := strings.CutPrefix(imported, "tilemark/internal/"); ours {
				imports++
				if why := violation(filepath.ToSlash(filepath.Dir(name)), to); why != "" {
					t.Errorf("%s imports %s: %s", name, to, why)
				}
			}
		}
		return nil
	})
	if err != nil || imports == 0 {
		t.Fatalf("read %d imports: %v", imports, err)
	}
}

func TestTheRulesRefuseWhatTheyShould(t *testing.T) {
	for _, pair := range [][2]string{
		{"workload/auction", "platform"}, {"platform/local", "workload"}, {"workload/auction", "agent"},
		{"platform/local", "run"}, {"run", "workload/auction"}, {"run", "platform/local"}, {"run", "study"}, {"run", "action/lanes"},
		{"judge/qos", "judge/compare"}, {"support/child", "record"}, {"study", "workload"}, {"record", "node"}, {"driver", "workload"}, {"workload/auction/users", "workload/auction/app"},
	} {
		if violation(pair[0], pair[1]) == "" {
			t.Errorf("%s may import %s", pair[0], pair[1])
		}
	}
}
