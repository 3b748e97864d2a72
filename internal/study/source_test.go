package study_test

import (
	"fmt"
	"os"
	"reflect"
	"strings"
	"testing"

	"tilemark/internal/study"
)

func TestBuiltins(t *testing.T) {
	if len(study.Builtins()) == 0 {
		t.Fatal("there are no built-in studies")
	}
	for _, builtin := range study.Builtins() {
		// Their workloads' keys are checked where the kinds are known.
		got, err := study.Read(study.Source{Text: builtin.Text}, study.Options{ActionKeys: []string{"elastic", "failover"}})
		if err != nil || got.Err() != nil || got.Study.Name != builtin.Name || !strings.HasPrefix(string(builtin.Text), "# "+builtin.Summary+"\n") {
			t.Errorf("%s has the summary %q or a fault: %v", builtin.Name, builtin.Summary, err)
		}
	}
}

func TestLocate(t *testing.T) {
	t.Chdir(t.TempDir())
	for _, err := range []error{
		os.Mkdir("auction", 0o700), os.Mkdir("my é", 0o700),
		os.WriteFile("my é/shop.yaml", []byte(workload), 0o600), os.WriteFile("my é/auction", []byte(workload), 0o600),
	} {
		if err != nil {
			t.Fatal(err)
		}
	}
	builtin := study.Source{Name: "auction", Text: study.Builtins()[0].Text}
	for arg, want := range map[string]study.Source{
		"": builtin, "auction": builtin,
		"my é/shop.yaml": {Name: "my é/shop.yaml", Dir: "my é", Text: []byte(workload)},
	} {
		if got, err := study.Locate(arg); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("for %q got %+v, %v", arg, got, err)
		}
	}
	for arg, want := range map[string]string{
		"autcion":   `no file or built-in study is called "autcion"; did you mean "auction"?`,
		"my é/shop": `no file or built-in study is called "my é/shop"; did you mean "my é/shop.yaml"?`,
		"zzz.yaml":  `no file or built-in study is called "zzz.yaml"; built in: auction`,
		"my é":      `my é is a folder; name a study file`,
	} {
		if _, err := study.Locate(arg); err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("for %q got %v; want %s", arg, err, want)
		}
	}
	t.Chdir("my é")
	if got, err := study.Locate("auction"); err != nil || string(got.Text) != workload {
		t.Errorf("a file does not win over the built-in study: %q, %v", got.Text, err)
	}
}

func TestLocateStopsReadingAnEndlessPipe(t *testing.T) {
	reader, writer, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer reader.Close()
	go func() {
		defer writer.Close()
		for {
			if _, err := writer.WriteString(strings.Repeat("# more\n", 1000)); err != nil {
				return
			}
		}
	}()
	name := fmt.Sprintf("/dev/fd/%d", reader.Fd())
	source, err := study.Locate(name)
	if err != nil || source.Dir != "" {
		t.Fatalf("got the folder %q and %v", source.Dir, err)
	}
	if _, err := study.Read(source, study.Options{}); err == nil || err.Error() != name+": the study is larger than 1 MiB" {
		t.Errorf("got %v", err)
	}
}
