package toolout_test

import "strings"

const (
	iometerHead = `'Test Type,Test Description
0,nightly
'Version
1.1.0
'Time Stamp
2025-01-01 00:00:00:000
'Access specifications
'Access specification name,default assignment
small,0
'size,% of size,% reads,% random,delay,burst,align,reply
4096,100,75,100,0,1,0,0
'End access specifications
`
	iometerTotal = "ALL,All,small,1,1,1,1000.500000,750.500000,250.000000,4.000000,3.000000,1.000000,2.000000,1.500000,3.500000,0,8\n"
	iometerBlock = "'Results\n'Target Type,Target Name,Access Specification Name,# Managers,# Workers,# Disks,IOps,Read IOps,Write IOps," +
		"MBps (Decimal),Read MBps (Decimal),Write MBps (Decimal),Average Response Time,Average Read Response Time,Average Write Response Time,Errors,Queue Depth\n" +
		iometerTotal + "WORKER,Worker 1,small,,,1,1000.500000\nDISK,sdb,,,,,1000.500000\n'Time Stamp\n2025-01-01 00:01:00:000\n"
	iometerOne = iometerHead + iometerBlock
)

var iometerFigures = figures{
	"small//throughput": {1000.5}, "small//bandwidth": {4e6}, "small//mean_latency": {2},
	"small/read/throughput": {750.5}, "small/write/bandwidth": {1e6}, "small/write/mean_latency": {3.5},
}

var iometerIdle = edit(iometerBlock, iometerTotal, "ALL,All,idle,1,1,0,0,0,0,0,0,0,0,0,0,0,8\n")

var iometerExamples = []example{
	{
		name: "one test", text: iometerOne, want: iometerFigures, version: "1.1.0",
		headlines: []string{"small//throughput", "small//bandwidth", "small//mean_latency"},
		settings:  map[string]string{"managers": "1", "workers": "1", "disks": "1", "queue_depth": "8"},
	},
	{name: "binary megabytes of old", text: edit(iometerOne, " (Decimal)", ""), want: figures{"small//bandwidth": {4 << 20}}},
	{name: "padded, without apostrophes", text: edit(iometerOne, "\n", ",,,\r", "'", ""), want: iometerFigures},
	{name: "semicolons and decimal commas", text: edit(iometerOne, ",", ";", "00000;", ";", ".", ","), want: iometerFigures},
	{name: "tabs and quotes", text: `"` + strings.TrimSuffix(edit(iometerOne, ",", "\"\t\"", "\n", "\"\n\""), `"`), want: iometerFigures},
	{name: "commas in a name", text: edit(iometerOne, "small", "4K,75, random"), want: figures{"4K,75, random//throughput": {1000.5}}},
	{name: "commas in an undeclared name", text: edit(iometerBlock, "small", "4K, random"), want: figures{"4K, random//throughput": {1000.5}}},
	{name: "numbers in an undeclared name", text: edit(iometerBlock, "small", "4K,75"), err: "shifted"},
	{name: "no name", text: edit(iometerOne, "All,small", "All,"), want: figures{"nightly//throughput": {1000.5}}},
	{name: "only reads", text: edit(iometerOne, "750.500000,250.000000", "1000.5,0"), want: figures{"small/write/throughput": nil, "small/write/mean_latency": nil}},
	{
		name: "cycling depths", text: iometerOne + iometerBlock + edit(iometerBlock, ",0,8\n", ",0,16\n"),
		want: figures{"small queue_depth=8//throughput": {1000.5, 1000.5}, "small queue_depth=16//throughput": {1000.5}},
	},
	{name: "other disks", text: iometerOne + edit(iometerOne, "sdb", "sdc"), want: figures{"small targets=sdb//throughput": {1000.5}, "small targets=sdc//throughput": {1000.5}}},
	{name: "a test without a disk", text: iometerOne + iometerIdle, want: figures{"idle//throughput": nil}, note: `"idle" is left out`},
	{name: "unfinished tests", text: upTo(iometerOne, ",750.5") + iometerOne + upTo(iometerBlock, ",750.5"), want: iometerFigures, note: "2 unfinished runs"},
	{name: "nothing but zeros", text: iometerIdle, err: "did no I/O"},
	{name: "errors", text: edit(iometerOne, ",0,8\n", ",5,8\n"), err: "5 I/O errors"},
	{name: "grouped thousands", text: edit(iometerOne, "1,1,1,1000.500000", `1,1,1,"1,000.50"`), err: "not a plain number"},
	{name: "instantaneous", text: edit(iometerOne, "'Target Type", "'TimeStamp,Target Type"), err: "instantaneous"},
	{name: "two totals", text: edit(iometerOne, iometerTotal, iometerTotal+iometerTotal), err: "2 ALL rows"},
	{
		name: "a short row", text: edit(iometerOne, ",3.500000,0,8\n", ",3\n"),
		err: "has 15 values, and its header names 17",
	},
	{name: "cut", text: upTo(iometerOne, ",0,8\n"), err: "truncated"},
}
