package toolout

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

const redisRate = `(\d+\.\d+|-?inf|-?nan)`

var (
	// Without a header, a row of two cells is known only by its command.
	redisMark = regexp.MustCompile(`(?i:\btest"?[,;\t](.*[,;\t])? *"?rps\b|\brps"?[,;\t](.*[,;\t])? *"?test\b)|` +
		`(?m)^"(?i:PING|[GSM]\w?ET|INCR|[LRSZ]P(USH|OP)|[SZX]ADD|HSET|LRANGE).*","\d+\.\d\d"$|` +
		`^".*","\d+\.\d\d"(,"\d+\.\d{3}"){6}$|` +
		`^.+: ` + redisRate + ` requests per second(,.*)? *$|\d+ requests completed in [\d.]+ seconds|` +
		`: rps=[\d.]+ \(overall|^Error from server: |^Could not connect to Redis`)
	redisFailure = regexp.MustCompile(`(?m)(Error from server|Could not connect to Redis|` +
		`Unexpected error reply|All clients disconnected|^Error: |^Writing to socket).*$`)
	redisWarning = regexp.MustCompile(`^(WARN|WARNING|ERROR): `)

	redisProgress    = regexp.MustCompile(`^.*: rps=.*avg_msec=\S+ \(overall: [^)]*\)`)
	redisOldProgress = regexp.MustCompile(`^.+: ` + redisRate + `$`)
	redisTitle       = regexp.MustCompile(`====== (.+) ======$`)
	redisQuiet       = regexp.MustCompile(`^(.+): ` + redisRate + ` requests per second(?:, p50=(\S+) msec)?$`)
	redisBlockRate   = regexp.MustCompile(`^(throughput summary: )?` + redisRate + ` requests per second$`)
	redisRow         = regexp.MustCompile(`^".*?"((?:,"` + redisRate + `")+)$`)

	redisColumns = []string{"rps", "avg", "min", "p50", "p95", "p99", "max"}
	redisKinds   = map[string]kind{
		"rps": throughput, "avg": meanLatency, "p50": p50, "p95": latency("p95"), "p99": p99,
	}
	redisSettings = map[string]*regexp.Regexp{
		"clients":    regexp.MustCompile(`^(\d+) parallel clients$`),
		"payload":    regexp.MustCompile(`^(\d+) bytes payload$`),
		"keep_alive": regexp.MustCompile(`^keep alive: (\d+)$`),
		"threads":    regexp.MustCompile(`^threads: (\d+)$`),
	}
)

// redisReader goes through the output line by line, since one file may mix the forms.
type redisReader struct {
	reading
	// running is set between a progress line and its test's result.
	running bool
	// block is the test whose text report is being read, and test its name.
	block *trial
	test  string
	// latencies names the columns of the block's next line.
	latencies []string
	table     redisTable
}

func readRedis(text string) (Output, error) {
	if line := redisFailure.FindString(text); line != "" {
		return Output{}, fmt.Errorf("redis-benchmark failed: %s", quote(line))
	}
	var r redisReader
	for raw := range strings.Lines(text) {
		line, ended := strings.TrimSpace(raw), strings.HasSuffix(raw, "\n")
		if progress := redisProgress.FindString(line); progress != "" {
			r.running = true
			line = strings.TrimSpace(line[len(progress):])
		}
		if line == "" {
			continue
		}
		known, err := r.readLine(line, ended)
		if err != nil {
			return Output{}, err
		}
		if !known && !ended {
			return Output{}, truncated("the last line, %s, is not whole", quote(line))
		}
	}
	if err := r.checkBlockEnded(); err != nil {
		return Output{}, err
	}
	if r.running {
		return Output{}, truncated("a test shows progress and no result")
	}
	return r.output()
}

func (r *redisReader) checkBlockEnded() error {
	if r.block != nil {
		return truncated("the report of %s has no whole summary", quote(r.test))
	}
	return nil
}

func (r *redisReader) readLine(line string, ended bool) (known bool, err error) {
	if title := capture(redisTitle, line); title != "" {
		err := r.checkBlockEnded()
		r.block, r.test = r.start(""), title
		r.running = false
		return true, err
	}
	if r.block != nil {
		return true, r.readBlockLine(line)
	}
	switch match := redisQuiet.FindStringSubmatch(line); {
	case match != nil && match[1] == "throughput summary":
		return true, truncated("a summary has no test's name above it")
	case match != nil:
		r.running = false
		cells := slices.DeleteFunc(match[2:], func(cell string) bool { return cell == "" })
		return true, addRedisValues(r.start(""), match[1], []string{"rps", "p50"}[:len(cells)], cells)
	case redisWarning.MatchString(line):
		r.note("redis-benchmark warned: %s.", quote(line))
		return true, nil
	case redisOldProgress.MatchString(line):
		r.running = true
		return true, nil
	}
	return r.readCSVLine(line, ended)
}

func (r *redisReader) readBlockLine(line string) error {
	t, fields := r.block, strings.Fields(line)
	switch match := redisBlockRate.FindStringSubmatch(line); {
	case r.latencies != nil:
		columns := r.latencies
		r.block, r.latencies = nil, nil
		return addRedisValues(t, r.test, columns, fields)
	case match != nil:
		if len(t.figures) > 0 {
			return r.checkBlockEnded()
		}
		if match[1] == "" {
			r.block = nil
			r.note("This version's latencies are left out, since it gives only coarse buckets.")
		}
		return addRedisValues(t, r.test, redisColumns[:1], match[2:])
	case slices.Equal(fields, redisColumns[1:]):
		r.latencies = fields
	}
	for key, pattern := range redisSettings {
		if value := capture(pattern, line); value != "" {
			t.settings[key] = value
		}
	}
	return nil
}

func addRedisValues(t *trial, test string, columns, cells []string) error {
	values, ok := numbers(cells, len(columns))
	if !ok || len(cells) != len(columns) {
		return truncated("%s has %s where %d numbers should be",
			quote(test), quote(strings.Join(cells, " ")), len(columns))
	}
	for i, column := range columns {
		if k, wanted := redisKinds[column]; wanted {
			t.add(k, test, values[i])
		}
	}
	return nil
}
