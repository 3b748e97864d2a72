package cli_test

import (
	"bytes"
	"encoding/json"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/goccy/go-yaml"
	"github.com/google/jsonschema-go/jsonschema"

	"tilemark/internal/cli"
)

func printedSchema(t *testing.T, name string) []byte {
	var out bytes.Buffer
	if code := cli.Main([]string{"schema", name}, nil, &out, t.Output()); code != 0 {
		t.Fatalf("exit code %d", code)
	}
	return out.Bytes()
}

// validator returns a check of YAML or JSON against one of our schemas.
func validator(t *testing.T, name string) func(text []byte) error {
	var s jsonschema.Schema
	if err := json.Unmarshal(printedSchema(t, name), &s); err != nil {
		t.Fatal(err)
	}
	resolved, err := s.Resolve(nil)
	if err != nil {
		t.Fatal(err)
	}
	return func(text []byte) (err error) {
		var value any
		if !json.Valid(text) {
			text, err = yaml.YAMLToJSON(text)
		}
		if err != nil || json.Unmarshal(text, &value) != nil {
			t.Fatalf("%v\n%s", err, text)
		}
		return resolved.Validate(value)
	}
}

func TestTheStudySchemaTakesOurStudiesAndRefusesSlips(t *testing.T) {
	check := validator(t, "study")
	for _, text := range append(printedStudies(t), "{workload: auction, drivers: local, platform: {kind: libvirt, filters: [null, cache]}}") {
		// In braces, ${NAME} is YAML only to us.
		text = regexp.MustCompile(`([:,\[] ?)(\$\{\w+\})([,}\]])`).ReplaceAllString(text, `$1"$2"$3`)
		if err := check([]byte(text)); err != nil {
			t.Errorf("%v\n%s", err, text)
		}
	}
	for _, text := range []string{
		"worklod: auction", "workload: action", "workload: {kind: mail, url: x}", "profile: fast", "nodes: {auction: {cpu: 2}}",
		"platform: {kind: docker, inside: {kind: libvirt, pol: x}}", "power: {meters: [{kind: rapl, url: x}]}", "load: {path: [{user: 1}]}",
		"workload: {kind: storage, filters: [{kind: cache, sise: 1}]}", "tenants: [{workload: {kind: store, sise: 1}}]", "timing: {ramp: [1]}",
		"variants: [{nme: a}]", "workload: {kind: http, operations: [{pth: /}]}", "platform: {tuning: {govenr: x}}",
	} {
		if check([]byte(text)) == nil {
			t.Errorf("the schema takes %s", text)
		}
	}
}

func TestTheStudySchemaHasEveryKey(t *testing.T) {
	schema, keys := string(printedSchema(t, "study")), 0
	err := filepath.WalkDir("..", func(name string, _ fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(name, ".go") || strings.HasSuffix(name, "_test.go") {
			return err
		}
		source, err := os.ReadFile(name)
		for _, tag := range regexp.MustCompile(`(?m)^\t.*study:"(\w+)`).FindAllSubmatch(source, -1) {
			if keys++; !strings.Contains(schema, `"`+string(tag[1])+`": `) {
				t.Errorf("%s has the key %s, to which no outline leads", name, tag[1])
			}
		}
		return err
	})
	if err != nil || keys < 100 {
		t.Fatalf("found %d keys: %v", keys, err)
	}
}
