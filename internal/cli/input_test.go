package cli_test

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"tilemark/internal/cli"
	"tilemark/internal/plan"
	"tilemark/internal/study"
)

func TestBadInputExitsWith2AndCreatesNothing(t *testing.T) {
	t.Parallel()
	d := newDesk(t)
	d.write("bad.yaml", "workload:\n  kind: auction\n  stak: full\nload:\n  rate: 10\ntiming: {measure: 10}\nnodes:\n  action: {cpus: 1}\n")
	d.write("kinds.yaml", "workload: {kind: aution}\nplatform: {kind: locl}\nload: {users: 1}\n")
	d.write("idle.yaml", "workload: {kind: auction}\n")
	for _, c := range []struct{ args, says []string }{
		{[]string{"run", "bad.yaml"}, []string{
			`bad.yaml:3:3: unknown key "stak"`, `did you mean "stack"?`, `bad.yaml:5:9: the auction workload's load cannot be given as "rate"`,
			"bad.yaml:6:19:", `no role "action"; did you mean "auction"?`,
		}},
		{[]string{"plan", "bad.yaml"}, []string{"bad.yaml:3:3:", "bad.yaml:6:19:"}},
		{[]string{"run", "kinds.yaml"}, []string{`kinds.yaml:1:18: unknown workload "aution"; did you mean "auction"?`, `kinds.yaml:2:18: unknown platform`}},
		{[]string{"plan", "http", "--set", "workload.connections=4", "--set", "load={users: 9}"}, []string{`use "rate", or remove "connections"`}},
		{[]string{"run", "idle.yaml"}, []string{`needs a "load"`}},
		{[]string{"run", "missing.yaml"}, []string{"missing.yaml"}},
		{[]string{"run", "--set", "load.users=-1"}, []string{"--set load.users=-1"}},
		{[]string{"run", "--set", "nodes.auction.count=2"}, []string{"exactly one node"}},
		{[]string{"run", "--set", "name=${TILEMARK_TEST_UNSET}"}, []string{"TILEMARK_TEST_UNSET"}},
		{[]string{"run", "--profile", "slow"}, []string{"standard"}},
		{[]string{"run", "--out", "bad.yaml"}, []string{"bad.yaml"}},
		{[]string{"run", "--resume", "."}, []string{"run folder"}},
		{[]string{"run", "--resume", ".", "--set", "seed=2"}, []string{"takes no study"}},
		{[]string{"run", "--fast"}, []string{"unknown flag", "tilemark run --help"}},
		{[]string{"run", "a", "b"}, []string{"at most 1"}},
		{[]string{"rn"}, []string{"unknown command"}},
		{[]string{"image", "biuld"}, []string{`unknown command "biuld"`, "tilemark image --help"}},
		{[]string{"completion", "bsh"}, []string{`unknown command "bsh"`}},
		{[]string{"init", "auctoin"}, []string{`did you mean "auction"?`}},
		{[]string{"report", "."}, []string{"run folder"}},
		{[]string{"report", ".", "--format", "jsn"}, []string{`did you mean "json"?`}},
	} {
		if p := d.start(c.args...).end(2, c.says...); p.stdout.Len() > 0 {
			t.Errorf("%q printed a result: %s", c.args, &p.stdout)
		}
	}
	if entries, _ := os.ReadDir(d.dir); len(entries) != 3 {
		t.Errorf("the folder now holds %v", entries)
	}
	d.expectNothingLeft()
}

func TestFaultsOfTiersAndChanges(t *testing.T) {
	t.Parallel()
	d := newDesk(t)
	for _, c := range [][3]string{
		{"auction", "workload.database=mariadb", "only for the full stack"},
		{"auction", "failover.node=auction-1", "several application servers"},
		{"auction-full", "workload.database_url=ftp://127.0.0.1/x", "postgres"},
		{"auction-full", "workload.shared_dir=images", "must start with a slash"},
		{"auction-full", "nodes.auction-db.count=2", "exactly one"},
		{"auction-full", "nodes.auction-db.with=auction-db", "with"},
		{"auction-full", "nodes.auction-app={cpus: 1, unlimited: true}", `takes no "cpus"`},
		{"tiles", "elastic.cpu.max_count=4", "several application servers"},
		{"tenants", "failover.node=store-1", "cannot go with tenants"},
		{"store", "infra.skip=true", "infra is only for a load of tiles"},
		{"elastic", "elastic.schedule=[{at: 1s, count: 2}]", "either a schedule"},
		{"elastic", "elastic={schedule: [{at: 9s, count: 2}, {at: 1s, count: 1}]}", "must rise"},
		{"elastic", "elastic.cpu.below=90%", "for ever"},
		{"elastic", "failover.node=auction-app-1", "keep one"},
		{"failover", "failover.node=auction-ap-1", `did you mean "auction-app-1"?`},
		{"failover", "failover.node=auction-db-1", "no other to take over"},
		{"failover", "failover.node=auction-web-1", "set nodes.auction-web.count to 2"},
		{"auction-full", "nodes.auction-db={with: auction-app, disk: 1GiB}", `no node of its own to set "disk"`},
		{"scale-up", "nodes.store.unlimited=true", "remove one of the two"},
		{"failover", "failover.at=55s", "must be under 50s"},
		{"tenants", "workload=store", "cannot go with tenants"},
		{"tenants", "tenants.1.name=Steady", "already a tenant"},
		{"tenants", "tenants.0.overloaded=true", "nothing to judge"},
		{"tenants", "tenants.0.load={find: users}", "one fixed load"},
	} {
		d.start("plan", c[0], "--set", c[1]).end(2, c[2])
	}
}

func TestCommandsThatCreateNothing(t *testing.T) {
	t.Parallel()
	d := newDesk(t)
	d.start("version").end(0, "tilemark ")
	d.start("init").end(0, "auction")
	d.start("completion", "bash").end(0, "__start_tilemark")
	d.write("mine.yaml", d.start("init", "auction").end(0).stdout.String())
	d.start("plan", "mine.yaml", "--profile", "standard", "--set", "load.from=100").end(0, "standard profile", "within 1%", "3 × 2m0s", "auction-1 auction 1")
	d.start("plan", "--set", "load.users=5000000").end(4, "cannot hold 5,000,000 users")
	d.start("doctor", "--set", "load.users=30").end(0, "Started auction-1", "Users connected")
	d.start("doctor", "--set", "nodes.auction.cpus=2000").end(4, "problem")
	d.expectNothingLeft()
}

// printedStudies returns those that are built in, and those in the manual.
func printedStudies(t *testing.T) (studies []string) {
	for _, builtin := range study.Builtins() {
		studies = append(studies, string(builtin.Text))
	}
	pages, _ := filepath.Glob("../../docs/*.md")
	for _, page := range append(pages, "../../README.md") {
		text, err := os.ReadFile(page)
		if err != nil {
			t.Fatal(err)
		}
		for _, block := range regexp.MustCompile("(?s)```yaml\n(.*?)```").FindAllStringSubmatch(string(text), -1) {
			if strings.Contains(block[1], "workload:") {
				studies = append(studies, block[1])
			}
		}
	}
	if len(studies) <= len(study.Builtins()) {
		t.Fatal("no study was found in the docs")
	}
	return studies
}

func TestEveryStudyThatWePrintIsValid(t *testing.T) {
	d := newDesk(t)
	t.Setenv("SHOP_TOKEN", "example")
	t.Setenv("PASSWORD", "example")
	t.Setenv("MAIN_URL", "http://a.invalid")
	t.Setenv("CHANGE_URL", "http://b.invalid")
	t.Setenv("LAB_LIBVIRT_A", "qemu+tcp://a.invalid/system")
	t.Setenv("LAB_LIBVIRT_B", "qemu+tcp://b.invalid/system")
	d.write("customers.csv", "email,password\nann@shop.example,example\n")
	for _, text := range printedStudies(t) {
		// "plan" would go on to connect to the examples' hosts.
		_, err := plan.Compile(study.Source{Name: "s.yaml", Dir: d.dir, Text: []byte(text)}, study.Options{}, cli.Kinds)
		if err != nil {
			t.Errorf("%v\n%s", err, text)
		}
	}
}

func TestEveryWorkloadGoesWithEveryPlatform(t *testing.T) {
	decode := func(text []byte, sets ...string) (*plan.Experiment, error) {
		return plan.Compile(study.Source{Name: "s.yaml", Text: text}, study.Options{Sets: sets}, cli.Kinds)
	}
	for _, name := range []string{"auction", "store", "social", "mail", "tiles", "desktop", "micro", "storage"} {
		source, _ := study.Locate(name)
		for _, platform := range []string{"local", "docker", "ssh, hosts: a.invalid", "libvirt", "kubernetes", "vsphere, hosts: 'https://a.invalid', user: a, password: '${PASSWORD}'"} {
			t.Setenv("PASSWORD", "example")
			document, err := decode(source.Text, "platform={kind: "+platform+"}")
			if err == nil { // as it is on resuming
				_, err = decode(document.Resolved())
			}
			if err != nil {
				t.Errorf("%s on %s: %v", name, platform, err)
			}
		}
	}
}

func TestAFailoversSurvivorIsSizedForTheWholeLoad(t *testing.T) {
	t.Parallel()
	d := newDesk(t)
	descriptors := func(args ...string) string {
		p := d.start(append([]string{"plan"}, args...)...)
		p.wait() // a machine without the services is refused, after the plan is printed
		row := regexp.MustCompile(`auction-app-1 .* ([\d,]+)\n`).FindStringSubmatch(p.stdout.String())
		if row == nil {
			t.Fatalf("%s%s", &p.stdout, &p.stderr)
		}
		return row[1]
	}
	if two, alone := descriptors("failover"), descriptors("auction-full", "--set", "load={users: 300}", "--set", "nodes.auction-app.count=1"); two != alone {
		t.Errorf("each of two servers has %s descriptors, and one alone needs %s", two, alone)
	}
}
