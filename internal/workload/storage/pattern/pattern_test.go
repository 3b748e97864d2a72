package pattern_test

import (
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"strings"
	"testing"
	"unicode/utf16"

	"tilemark/internal/node"
	"tilemark/internal/support/textfile"
	"tilemark/internal/workload/storage/pattern"
)

const specs = `Version 1.1.0
'TEST SETUP =====
'Run Time
'	hours      minutes    seconds
	0          1          5
'Queue Depth Cycling
'	start      end        step       step type
	2          20         3          EXPONENTIAL
'Test Type
	NORMAL
'END test setup
'ACCESS SPECIFICATIONS =====
'Access specification name,default assignment
	Backup,NONE
'size,% of size,% reads,% random,delay,burst,align,reply
	262144,100,0,0,0,1,0,0
'Access specification name,default assignment
	Mail, busy,NONE
'size,% of size,% reads,% random,delay,burst,align,reply
	8192,75,60,80,0,1,8192,0
	65536,25,60,80,0,1,8192,0
'END access specifications
`

func worker(outstanding int, assigned, targets string) string {
	text := fmt.Sprintf("'Worker\n\tW\n'Worker type\n\tDISK\n'Number of outstanding IOs,test connection rate,transactions per connection\n\t%d,DISABLED,1\n"+
		"'Disk maximum size,starting sector\n\t409600,0\n'Assigned access specs\n\t%s\n'End assigned access specs\n'Target assignments\n", outstanding, assigned)
	for target := range strings.FieldsSeq(targets) {
		text += "'Target\n\t" + target + "\n'Target type\n\tDISK\n'End target\n"
	}
	return text + "'End target assignments\n'End worker\n"
}

func manager(workers ...string) string {
	return "'Manager ID, manager name\n\t1,M\n'Manager network address\n\t\n" + strings.Join(workers, "") + "'End manager\n"
}

func icf(managers ...string) string {
	return specs + "'MANAGER LIST =====\n" + strings.Join(managers, "") + "'END manager list\nVersion 1.1.0\n"
}

const mail, backup = "75% 8 KiB + 25% 64 KiB, 60% read, 80% random, ", "256 KiB, 0% read, 0% random, "

var (
	usual   = icf(manager(worker(24, "Mail, busy", "sdb"), worker(5, "Backup", "")))
	changed = func(from, to string) string { return strings.Replace(usual, from, to, 1) }
)

var loadable = []struct{ name, text, patterns, says string }{
	{"usual", usual, "Mail, busy: " + mail + "24 outstanding, blockalign=8192", `the target "sdb" is not touched|set timing.measure to 65s`},
	{"older", strings.ReplaceAll(usual, ",0,1,8192,0", ""), "Mail, busy: " + mail + "24 outstanding", "aligned to its smallest"},
	{"no workers", specs, "Backup: " + backup + "1 outstanding; Mail, busy: " + mail + "1 outstanding, blockalign=8192", "all access specifications run in turn"},
	{"no workers, one default", strings.Replace(icf(), "Backup,NONE", "Backup, all", 1), "Backup: " + backup + "1 outstanding", "assigned by default"},
	{"no targets", icf(manager(worker(5, "Backup", ""))), "Backup: " + backup + "5 outstanding", "no worker has a target"},
	{"two targets, two managers", icf(manager(worker(5, "Backup", "C: D:")), manager(worker(9, "Backup", "E:"))), "Backup: 2 × " + backup + "5 outstanding", "only its first manager"},
	{"tests in turn", icf(manager(worker(2, "Backup\n\tIdle\n\tBackup", "x"))), "Backup: " + backup + "2 outstanding; Backup #2: " + backup + "2 outstanding", `"x"`},
	{"reads by size", changed("8192,75,60,80,0,1,8192,0\n\t65536,25,60,80,0", "8192,75,100,100,0,1,8192,0\n\t65536,25,0,0,7"),
		"Mail, busy: 8 KiB, 75% read, 100% random (writes: 64 KiB, 0% random), 24 outstanding, blockalign=8192", "without its delay"},
	{"fio", "; a test\n[global]\nioengine=libaio\ndirect=1\nbs=16K\nfilename=/dev/sda\nexec_prerun=rm -r x\n[a]\nrw=randrw # mixed\nrwmixwrite=20\niodepth=8\nnumjobs=2\n" +
		"[b]\nstonewall\nrw=write\nfsync=4\nverify=md5\nhttp_pass=hunter2",
		"a: 2 × 16 KiB, 80% read, 100% random, 8 outstanding; b: 16 KiB, 0% read, 0% random, 1 outstanding, fsync=4",
		`the target "/dev/sda" is not touched|the command under exec_prerun is not run|verify is not used; http_pass is not used`},
	{"fio's default engine", "[a]\nrw=randread\niodepth=32\nbssplit=4k/50:8k/:1m/", "a: 50% 4 KiB + 25% 8 KiB + 25% 1 MiB, 100% read, 100% random, 1 outstanding", "ioengine psync|I/O is direct"},
	{"fio's other engines", "[run]\nioengine=exec\nprogram=/bin/x\n[t]\nrw=randtrim\n[b]\nkb_base=1000\nbs=4KiB,8KiB\nrw=rw\nthinktime=$(x)",
		"b: 4 KiB, 50% read, 0% random (writes: 8 KiB, 0% random), 1 outstanding", "its ioengine is exec|since it trims|thinktime is not used"},
}

func describe(f pattern.File) string {
	var all []string
	for _, p := range f.Patterns {
		all = append(all, p.String())
	}
	return strings.Join(all, "; ")
}

func TestFilesLoad(t *testing.T) {
	for _, c := range loadable {
		f, err := pattern.Parse([]byte(c.text))
		if err != nil || describe(f) != c.patterns {
			t.Errorf("%s:\n got %s, %v\nwant %s", c.name, describe(f), err, c.patterns)
		}
		said := strings.Join(f.Unhonoured, "; ")
		for want := range strings.SplitSeq(c.says, "|") {
			if !strings.Contains(said, want) || strings.Contains(said, "hunter2") {
				t.Errorf("%s: %q is not in: %s", c.name, want, said)
			}
		}
		windows := []byte{0xff, 0xfe}
		for _, unit := range utf16.Encode([]rune(strings.ReplaceAll(c.text, "\n", " \r\n"))) {
			windows = append(windows, byte(unit), byte(unit>>8))
		}
		if again, _ := pattern.Parse(windows); !reflect.DeepEqual(again, f) {
			t.Errorf("%s is different when saved on Windows: %+v", c.name, again)
		}
	}
	if f, _ := pattern.Parse([]byte(changed("NORMAL", "CYCLE_OUTSTANDING_IOS"))); f.Size != 200*node.MiB || !reflect.DeepEqual(f.Outstanding, []int{2, 6, 18}) {
		t.Errorf("%+v", f)
	}
}

func TestFilesThatCannotBeUsed(t *testing.T) {
	for text, want := range map[string]string{
		"":                                    "neither",
		usual[:len(usual)-80]:                 "cut short",
		changed("8192,75", "8192,70"):         "add up to 95%",
		changed("8192,75", "lots,75"):         "line 20: the size must be",
		changed("8192,75", "1000,75"):         "multiple of 512",
		changed("8192,75,60", "8192,75,160"):  "from 0 to 100",
		changed("\t24,", "\t0,"):              "outstanding I/Os must be",
		changed("Mail, busy,NONE", "M,NONE"):  "does not define",
		"[global]\nbs=4k":                     "no disk I/O",
		"[a]\nbs=4KiB":                        "4KiB is 4,000",
		"[a]\niodepth=${DEPTH}":               `line 2: iodepth must be a whole number`,
		"[a]\nrw=sideways":                    "rw must be",
		"[a]\ninclude other.fio":              "included files are not read",
		"[a]\nbsrange=4k-16k":                 "bssplit",
		"[a]\nbssplit=4k/10:8k/10":            "add up to 100",
		"[a]\nnumjobs=200\n[b]\nnumjobs=200 ": "400 jobs at once",
	} {
		if _, err := pattern.Parse([]byte(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("want %q, got %v", want, err)
		}
	}
}

func TestTheSampleFile(t *testing.T) {
	samples := os.Getenv("TILEMARK_SAMPLES")
	if samples == "" {
		t.Skip("TILEMARK_SAMPLES is not set")
	}
	f, err := pattern.Load(filepath.Join(samples, "synthetic", "iometer.icf"), textfile.Encoding{})
	if want := "80% 4 KiB + 20% 32 KiB, 70% read, 100% random, 64 outstanding, blockalign=4096"; err != nil || !strings.HasSuffix(describe(f), "KiB: "+want) || f.Size != node.GiB {
		t.Errorf("%s, %v, %v", describe(f), f.Size, err)
	}
}

var harmlessLine = regexp.MustCompile(`^(rw|iodepth|bssplit|bs_unaligned|rwmixread|percentage_random|blockalign|rate(_iops|_process)?|random_distribution|thinktime(_blocks)?|f?(data)?sync)=[a-z0-9.,:/]*$`)

func FuzzNothingInAFileReachesFioUnchecked(f *testing.F) {
	for _, c := range loadable {
		f.Add([]byte(c.text))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		file, _ := pattern.Parse(data)
		for _, p := range file.Patterns {
			if p.BlockSize(); p.Outstanding() < 1 || p.String() == "" {
				t.Errorf("%+v", p)
			}
			for _, stream := range p.Streams {
				for _, line := range stream.FioOptions() {
					if !harmlessLine.MatchString(line) {
						t.Errorf("fio would be given %q", line)
					}
				}
			}
		}
	})
}
