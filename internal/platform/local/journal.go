//go:build linux

package local

import (
	"bufio"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
)

// entry is one line of a journal. It says where to look, and is never proof that a thing is ours.
type entry struct {
	// Folder is the run's folder on another datastore.
	Folder string `json:"folder,omitempty"`
	Cgroup string `json:"cgroup,omitempty"`
	// Node is a node's folder. It is entered before it is made, and again with Group, the
	// agent's process id and process group, before the agent is told who it is.
	Node  string `json:"node,omitempty"`
	Group int    `json:"group,omitempty"`
}

// journal lists what a run creates, in the run's folder on the first datastore.
type journal struct {
	system system
	file   *os.File
	// entries lets the controller clean up even if someone has removed the run's folder.
	entries []entry
}

func (j *journal) add(e entry) error {
	line, err := json.Marshal(e)
	if err == nil {
		// The newline comes first, to end a line that a full disk cut short.
		err = j.system.write(j.file, append([]byte{'\n'}, line...))
	}
	if err != nil {
		return fmt.Errorf("write the journal: %w", err)
	}
	j.entries = append(j.entries, e)
	return nil
}

// readJournal returns the entries that can be read in a run's folder, oldest first.
func readJournal(folder string) []entry {
	file, _, err := openOurs(filepath.Join(folder, journalFile))
	if err != nil {
		return nil
	}
	defer file.Close()
	var entries []entry
	for lines := bufio.NewScanner(file); lines.Scan(); {
		var e entry
		if json.Unmarshal(lines.Bytes(), &e) == nil {
			entries = append(entries, e)
		}
	}
	return entries
}
