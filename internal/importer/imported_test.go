package importer_test

import (
	"crypto/sha256"
	"fmt"
	"reflect"
	"testing"
	"time"

	"tilemark/internal/importer"
	"tilemark/internal/importer/toolout"
)

func fio(options string, iops int) string {
	return fmt.Sprintf(`{"fio version": "fio-3.33",
		"jobs": [{"jobname": "a", "job options": {%s}, "read": {"iops": %d}}]}`, options, iops)
}

func TestOnlyDistinctFilesOfOneTestAreRepeats(t *testing.T) {
	const report = "====== GET ======\n 9 requests completed in 1.00 seconds\n" +
		" 8 parallel clients\n20.00 requests per second\n"
	for name, c := range map[string]struct {
		texts []string
		want  map[string][]float64
	}{
		"a copy": {[]string{fio("", 1), fio("", 2), fio("", 1)}, map[string][]float64{"a": {1, 2}}},
		"two block sizes": {
			[]string{fio(`"bs": "4k"`, 1), fio(`"bs": "1m"`, 2), fio(`"bs": "4k"`, 3)},
			map[string][]float64{"a bs=4k": {1, 3}, "a bs=1m": {2}},
		},
		"an option and its default": {
			[]string{fio(`"fsync": "1"`, 1), fio("", 2)}, map[string][]float64{"a fsync=1": {1}, "a": {2}},
		},
		"two paths": {
			[]string{fio(`"filename": "x"`, 1), fio(`"filename": "y"`, 2)}, map[string][]float64{"a": {1, 2}},
		},
		"clients not recorded": {[]string{`"GET","10.00"` + "\n", report}, map[string][]float64{"": {10, 20}}},
	} {
		var files []importer.File
		for _, text := range c.texts {
			out, err := toolout.Parse([]byte(text))
			if err != nil {
				t.Fatal(err)
			}
			files = append(files, importer.File{Digest: sha256.Sum256([]byte(text)), Output: out})
		}
		got := map[string][]float64{}
		for _, m := range importer.Summary(files, time.Time{}).Metrics {
			got[m.Of.Instance] = m.Samples
		}
		if !reflect.DeepEqual(got, c.want) {
			t.Errorf("%s: got %v, want %v", name, got, c.want)
		}
	}
}
