//go:build accept && linux

package accept

import (
	"bufio"
	"fmt"
	"io"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"

	"tilemark/internal/record"
)

// writeEsxtop writes 20,000 columns and 200 MB or a little more. The watts alternate between 300 and 400.
func writeEsxtop(t *testing.T, name, lineEnd string, wide bool) int64 {
	t.Helper()
	const columns, size = 20_000, 200 << 20
	file, err := os.Create(name)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	buffered := bufio.NewWriterSize(file, 1<<20)
	out, width := io.Writer(buffered), 1
	if wide {
		out, width = unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().Writer(buffered), 2
	}
	fmt.Fprint(out, `"(PDH-CSV 4.0) (UTC)(0)",`)
	var values strings.Builder
	for i := range columns - 3 {
		fmt.Fprintf(out, `"\\esx.example\Group Cpu(%d:vm%d)\%s",`, i/4, i/4, []string{"% Used", "% Ready", "% CoStop", "% Wait"}[i%4])
		fmt.Fprintf(&values, `"%d.%02d",`, i%10, i%97)
	}
	fmt.Fprint(out, `"\\esx.example\Physical Cpu(_Total)\% Util Time","\\esx.example\Power\Power Usage Now Watts",`, lineEnd)
	for row := 0; row%2 == 1 || row*values.Len()*width < size; row++ {
		fmt.Fprintf(out, `"05/06/2026 07:08:09",%s"50.00","%d.00",%s`, values.String(), 300+row%2*100, lineEnd)
	}
	if err := buffered.Flush(); err != nil {
		t.Fatal(err)
	}
	written, err := file.Seek(0, io.SeekCurrent)
	if err != nil {
		t.Fatal(err)
	}
	return written
}

func TestEsxtopStreams(t *testing.T) {
	binary := build(t)
	for _, form := range []struct {
		name, lineEnd string
		wide          bool
	}{{"LF", "\n", false}, {"CR", "\r", false}, {"UTF-16", "\r\n", true}} {
		t.Run(form.name, func(t *testing.T) {
			name, out := filepath.Join(t.TempDir(), "esxtop.csv"), filepath.Join(t.TempDir(), "out")
			size := writeEsxtop(t, name, form.lineEnd, form.wide)
			command, began := exec.CommandContext(t.Context(), binary, "import", name, "--out", out), time.Now()
			if output, err := command.CombinedOutput(); err != nil {
				t.Fatalf("%v\n%s", err, output)
			}
			took, peak := time.Since(began), command.ProcessState.SysUsage().(*syscall.Rusage).Maxrss<<10
			t.Logf("RESULT esxtop in %s, 20,000 columns and %d MB, with --out: peak RSS %d MB, %.1f s, %.1f s of CPU",
				form.name, size/1e6, peak/1e6, took.Seconds(), (command.ProcessState.UserTime() + command.ProcessState.SystemTime()).Seconds())
			if peak >= 200e6 {
				t.Errorf("the peak RSS is %d bytes", peak)
			}
			got := map[string]float64{}
			for _, m := range read(t, out).Summary.Metrics {
				got[m.Name] = m.Value
			}
			if math.Abs(got[record.MeanWatts]-350) > 1e-9 || got["cpu_utilisation"] != 0.5 {
				t.Errorf("the metrics are %v", got)
			}
			if kept, err := os.Stat(filepath.Join(out, "imported", "001-esxtop.csv")); err != nil || kept.Size() != size {
				t.Errorf("the run folder has not kept the whole file: %v", err)
			}
		})
	}
}
