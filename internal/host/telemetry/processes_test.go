package telemetry

import "testing"

func TestAnEndedProcessIsCountedOnce(t *testing.T) {
	table := func(processes ...process) processTable {
		all := processTable{}
		for _, p := range processes {
			all[p.pid] = &p
		}
		return all
	}
	initWith := func(reaped float64) process { return process{pid: 1, reaped: reaped} }
	sshdWith := func(reaped float64) process { return process{pid: 2, parent: 1, reaped: reaped} }
	login, worker := process{pid: 3, parent: 2, own: 4}, process{pid: 4, parent: 3, own: 200}
	first := func() processTable { return table(initWith(0), sshdWith(0), login, worker) }
	// In each case the worker runs for one more second, and then it and its login end.
	for name, tables := range map[string][]processTable{
		"reaped by its parent": {first(), table(initWith(0), sshdWith(205))},
		"an orphan":            {first(), table(initWith(201), sshdWith(4))},
		"after its ancestors were read": {
			first(), table(initWith(0), sshdWith(0)), table(initWith(201), sshdWith(4)),
		},
		"never reaped, and later a brief process": {
			first(), table(initWith(0), sshdWith(0)), table(initWith(0), sshdWith(0)), table(initWith(0), sshdWith(1)),
		},
	} {
		var total float64
		for i := 1; i < len(tables); i++ {
			for _, s := range tables[i].since(tables[i-1]) {
				total += s.own + s.reaped
			}
		}
		if total != 1 {
			t.Errorf("%s: %v CPU-seconds, want 1", name, total)
		}
	}
}
