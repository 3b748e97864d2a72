package toolout_test

const (
	redisOldCSV = "\"SET\",\"1000.50\"\n\"MSET (10 keys)\",\"200.25\"\n"
	redisOld    = "GET: 900.00\r====== GET ======\n  1000 requests completed in 1.00 seconds\n  8 parallel clients\n\n100.00% <= 2 milliseconds\n1000.50 requests per second\n\n"
	redisHeader = `"test","rps","avg_latency_ms","min_latency_ms","p50_latency_ms","p95_latency_ms","p99_latency_ms","max_latency_ms"` + "\n"
	redisRow    = `"SET","1000.50","0.200","0.100","0.300","0.400","0.500","0.600"` + "\n"
)

var redisFigures = figures{"/SET/throughput": {1000.5}, "/SET/mean_latency": {0.2}, "/SET/p50": {0.3}, "/SET/p95": {0.4}, "/SET/p99": {0.5}}

var redisExamples = []example{
	{name: "CSV", text: file("redis.csv"), want: figures{"/SET/p99": {0.911}, "/LRANGE_100 (first 100 elements)/throughput": {16666.67}}},
	{name: "no header", text: redisRow, want: redisFigures, headlines: []string{"/SET/throughput", "/SET/p99"}},
	{name: "no quotes", text: edit(redisHeader+redisRow, `"`, ""), want: redisFigures},
	{name: "semicolons", text: edit(redisHeader+redisRow, `"`, "", ",", ";", ".", ","), want: redisFigures},
	{
		name: "a title, a blank row and totals", note: "no test", want: figures{"/SET/p99": {0.5}, "/Total/p99": nil},
		text: "\"Results\",,\n" + edit(redisHeader, "_", " ") + "\"\",\"\"\n" + redisRow +
			edit(redisRow, "SET", "Total"),
	},
	{name: "another order", text: "rps,test\n10.5,SET\n", want: figures{"/SET/throughput": {10.5}}},
	{name: "thousands", text: "test;rps\nSET;1.250\n", err: "not a plain number"},
	{
		name: "added columns", text: "clients,test,rps,note\n8,SET,10.5,\n16,SET,20.5,\n",
		want: figures{"clients=8/SET/throughput": {10.5}, "clients=16/SET/throughput": {20.5}},
	},
	{
		name: "a note", text: edit(redisHeader, "\n", `,"note"`+"\n") + edit(redisRow, "\n", `,"cold"`+"\n"),
		want: redisFigures,
	},
	{name: "a long row", text: redisHeader + edit(redisRow, "\n", `,"cold"`+"\n"), err: "has 9 values, where 8"},
	{name: "old CSV", text: redisOldCSV, want: figures{"/SET/throughput": {1000.5}, "/MSET (10 keys)/throughput": {200.25}, "/SET/p99": nil}},
	{name: "joined files", text: redisHeader + redisRow + "\ufeff" + redisHeader + redisRow, want: figures{"/SET/p99": {0.5, 0.5}}},
	{
		name: "a command of one's own, too fast to time", text: redisHeader + edit(redisRow, "SET", `set a"b c,d`, "1000.50", "inf"),
		want: figures{`/set a"b c,d/p99`: {0.5}, `/set a"b c,d/throughput`: nil}, note: "too short to time",
	},
	{name: "quiet", text: file("redis-quiet.txt"), want: figures{"/SET/throughput": {33370.41}, "/GET/throughput": {31120.33}, "/GET/p50": {0.047}}},
	{name: "quiet, with its CRs lost", text: edit(file("redis-quiet.txt"), "\r", ""), want: figures{"/SET/throughput": {33370.41}}},
	{name: "old quiet", text: "WARNING: no CONFIG\nSET: 900.00\rSET: 1000.50 requests per second\n", want: figures{"/SET/throughput": {1000.5}}, note: "no CONFIG"},
	{
		name: "text", text: file("redis-text.txt"), settings: map[string]string{"clients": "2", "payload": "3", "keep_alive": "1"},
		want: figures{"/SET/throughput": {31446.54}, "/SET/mean_latency": {0.052}, "/GET/p95": {0.087}, "/GET/p99": {0.159}},
	},
	{name: "old text, twice", text: redisOld + redisOld, want: figures{"/GET/throughput": {1000.5, 1000.5}, "/GET/p99": nil}, note: "coarse buckets"},
	{name: "more clients", text: redisOld + edit(redisOld, "8 parallel", "16 parallel"), want: figures{"clients=8/GET/throughput": {1000.5}, "clients=16/GET/throughput": {1000.5}}, note: "coarse buckets"},
	{name: "the server's error", text: redisHeader + redisRow + "Error from server: OOM\n", err: "Error from server: OOM"},
	{name: "no server", text: "Could not connect to Redis at 127.0.0.1:1: Connection refused\n", err: "refused"},
	{name: "only a header", text: redisHeader, err: "no result"},
	{name: "a short row", text: redisRow + upTo(redisRow, `"1000.50"`) + "\n", err: "truncated"},
	{name: "a cut cell", text: upTo(redisOldCSV, "200.2"), err: "truncated"},
	{name: "cut in progress", text: upTo(file("redis-quiet.txt"), "(overall: 0.044)\r"), err: "truncated"},
	{name: "cut in a percentile", text: upTo(file("redis-quiet.txt"), "p50=0.04"), err: "truncated"},
	{name: "cut in the latencies", text: upTo(file("redis-text.txt"), "0.087     0.15"), err: "truncated"},
	{name: "cut in a report", text: upTo(redisOld, "clients\n") + redisOld, err: "truncated"},
}
