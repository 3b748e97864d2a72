//go:build linux

package local

import (
	"time"

	"github.com/prometheus/procfs"

	"tilemark/internal/node"
)

// ticksPerSecond is the unit of the times in /proc/PID/stat, which is the same on every architecture that Go has.
const ticksPerSecond = 100

// processTable is the machine's processes at one moment.
type processTable struct {
	read     time.Time
	stats    map[int]procfs.ProcStat
	children map[int][]int
	members  map[processGroup][]int
}

func readProcessTable() processTable {
	t := processTable{
		read:     time.Now(),
		stats:    map[int]procfs.ProcStat{},
		children: map[int][]int{},
		members:  map[processGroup][]int{},
	}
	processes, _ := procfs.AllProcs() // without /proc there would be no agent
	for _, process := range processes {
		stat, err := process.Stat()
		if err != nil {
			continue // it has ended
		}
		t.stats[stat.PID] = stat
		t.children[stat.PPID] = append(t.children[stat.PPID], stat.PID)
		t.members[processGroup(stat.PGRP)] = append(t.members[processGroup(stat.PGRP)], stat.PID)
	}
	return t
}

// family returns a group's members and their descendants. Some of those, such as PostgreSQL's, leave the group.
func (t processTable) family(g processGroup) []int {
	family := append([]int(nil), t.members[g]...)
	for i := 0; i < len(family); i++ {
		for _, child := range t.children[family[i]] {
			if t.stats[child].PGRP != int(g) {
				family = append(family, child)
			}
		}
	}
	return family
}

// ticks returns the processor time of a group's family, with that of the children that have ended.
func (t processTable) ticks(g processGroup) int {
	total := 0
	for _, pid := range t.family(g) {
		stat := t.stats[pid]
		total += int(stat.UTime+stat.STime) + stat.CUTime + stat.CSTime
	}
	return total
}

// usedSince returns how many CPUs a group's family has used since an earlier table. It is 0 if that lacks the group.
func (t processTable) usedSince(before processTable, g processGroup) node.CPUs {
	if len(before.members[g]) == 0 {
		return 0
	}
	seconds := float64(t.ticks(g)-before.ticks(g)) / ticksPerSecond
	return node.CPUs(seconds / t.read.Sub(before.read).Seconds())
}
