package node

import (
	"encoding/json"
	"errors"
	"time"
)

// Site is a name that every node's certificate has, so that several can serve behind one address.
const Site Name = "site"

// Identity is the document that a platform hands to a new node's agent. It
// holds a private key, so it belongs in no log and no argument list.
type Identity struct {
	Run  RunID `json:"run"`
	Node Name  `json:"node"`
	// Authority, Certificate and Key are PEM. The agent obeys only clients that the authority signed.
	Authority   []byte `json:"authority"`
	Certificate []byte `json:"certificate"`
	Key         []byte `json:"key"`

	// The platform fills in the rest.

	// Bind is the IP address on which the agent and its applications listen.
	Bind string `json:"bind"`
	// Data is an empty folder on the node's datastore.
	Data string `json:"data"`
	// Shared is the folder that Spec.Shares asks for, if there is one.
	Shared string `json:"shared,omitempty"`
	// FirstPort is the agent's, and its services take the next ones. Without it, each takes any that is free.
	FirstPort int `json:"first_port,omitempty"`
	// HostNetwork is true if the node has fixed ports, and yet no network of its own.
	HostNetwork bool `json:"host_network,omitempty"`
	// Image is that of Spec.Image, if there is one.
	Image ImageConfig `json:"image,omitzero"`
}

// Line returns the identity as an agent reads it.
func (i Identity) Line() []byte {
	line, _ := json.Marshal(i) // it has only strings, bytes and numbers
	return append(line, '\n')
}

// Hello is the one line of JSON that an agent prints once it listens.
type Hello struct {
	Port int `json:"port"`
}

// ErrUnreachable marks a failure to dial a node that is none of the node's: what stands between is out of reach.
var ErrUnreachable = errors.New("the platform cannot be reached")

// Outage is how long that is waited out.
const Outage = 2 * time.Minute
