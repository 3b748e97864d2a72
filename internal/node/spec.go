// Package node describes the VMs, containers, pods and processes that a run creates.
package node

import (
	"fmt"
	"strconv"

	"github.com/dustin/go-humanize"
)

// RunID labels everything that one execution creates. It is lower-case letters and digits.
type RunID string

// Family returns the start of the ID, which is the same for deployments that stand together and take turns.
// They share their CPUs, and are no other programs to each other. It is as much as fits in the name of a process.
func (r RunID) Family() string { return string(r[:min(len(r), 6)]) }

// Sibling returns the ID of the nth deployment of a family, of at most 100.
func (r RunID) Sibling(n int) RunID { return RunID(fmt.Sprintf("%s%02d", r[:len(r)-2], n)) }

// Name names a node within its run. It is a valid DNS label, such as "auction-1".
type Name string

// Role is a node's job, and its key under "nodes" in a study.
type Role string

// Driver is the role of the nodes that make the load, and are not under test.
const Driver Role = "driver"

// CPUs is an amount of processor time: 0.5 is half of one CPU.
type CPUs float64

// String reads like "1 CPU" or "0.5 CPUs".
func (c CPUs) String() string {
	if c == 1 {
		return "1 CPU"
	}
	return strconv.FormatFloat(float64(c), 'f', -1, 64) + " CPUs"
}

// Bytes is an amount of memory or disk.
type Bytes int64

// Binary multiples of Bytes.
const (
	KiB Bytes = 1 << (10 * (iota + 1))
	MiB
	GiB
)

// String reads like "1.5 GiB".
func (b Bytes) String() string { return humanize.IBytes(uint64(max(b, 0))) }

// Spec is a node to be created. A zero amount means that there is no ceiling.
type Spec struct {
	Name   Name
	Role   Role
	CPUs   CPUs
	Memory Bytes
	Disk   Bytes
	// Host and Datastore place the node. Where they are empty, the platform chooses.
	Host      string
	Datastore string
	// Reserve makes CPUs a guarantee as well as a ceiling.
	Reserve bool
	// Flavour is the appliance that has the node's programs. It is empty if the agent is all that the node runs.
	Flavour    Flavour
	Privileges Privileges
	// Image, if it has a name, takes the place of the appliance. Only a platform of containers is given one.
	Image Image
	// Port is one on which the node is to be reached beside those that it is told to use, or else 0.
	Port int
	// Shares asks for a folder that the run's other such nodes see too, if the platform has one to give.
	Shares bool
	// Stateless is true for a node that stores nothing, so that a platform need not give it a volume.
	Stateless bool
	// Replica is true for one of a role's identical nodes, which come and go under load. The last to come goes first.
	// A platform that can scale such a set does so itself.
	Replica bool
}

// Privileges is a set of things that a node's programs need beyond an ordinary user's rights.
type Privileges uint8

// The privileges.
const (
	// SwitchUser lets an agent that is root run a service as nobody. Any other agent needs nothing for it.
	SwitchUser Privileges = 1 << iota
	// OwnSystem is being root among the system's own users, and OwnNetwork changing its addresses.
	// Only a container or a guest has them.
	OwnSystem
	OwnNetwork
)

// Has reports whether the set holds any of some privileges.
func (p Privileges) Has(some Privileges) bool { return p&some != 0 }

// Flavour names one of the appliance's sets of packages.
type Flavour string

// The flavours. Embedded is a base system. Full has the benchmark tools and the production services, and Desktop has
// a desktop's applications.
const (
	Embedded Flavour = "embedded"
	Full     Flavour = "full"
	Desktop  Flavour = "desktop"
)

// Program is a program that a node needs beside the agent.
type Program struct {
	Name string
	// Packages are the Debian packages that provide it. Where there are none, Source says how to get it.
	Packages, Source string
	// Folder is a pattern for where Debian installs it, if that is off PATH, or if the program on PATH is a wrapper
	// that is tied to the system's own instance.
	Folder     string
	Privileges Privileges
	// Flavour is the appliance that has it, if that is not Full.
	Flavour Flavour
}

// Needs is what a node consumes at some load, apart from processor time.
type Needs struct {
	Descriptors int
	Memory      Bytes
	Disk        Bytes
}

// Plus returns the sum of two needs.
func (n Needs) Plus(other Needs) Needs {
	return Needs{n.Descriptors + other.Descriptors, n.Memory + other.Memory, n.Disk + other.Disk}
}

// Demand is a node, with what it will consume.
type Demand struct {
	Spec     Spec
	Needs    Needs
	Programs []Program
	// Spare is true for a node that exists only for a while: a clone, or a server that joins under load.
	Spare bool
	// Moves are the migrations that the node will undergo, where its platform can do them.
	Moves []Move
}

// Move is a kind of migration.
type Move string

// The kinds of migration, under the names that results give them.
const (
	// LiveMove takes a node to another host, and StorageMove its disk to the second datastore.
	LiveMove    Move = "live-migration"
	StorageMove Move = "storage-migration"
	// SharedNothingMove takes a node to another host, and its disk to that host's second datastore.
	SharedNothingMove Move = "shared-nothing-migration"
)
