package agent

import (
	"context"
	"os"
	"time"

	"github.com/prometheus/procfs"

	"tilemark/internal/node"
	"tilemark/internal/support/child"
)

// Activity is the work that an agent and its services have done so far. It tells a slow call from one that hangs.
type Activity struct {
	CPU time.Duration `json:"cpu"`
	// Moved is what they have written, to files or sockets, and what they have read from storage.
	Moved node.Bytes `json:"moved"`
}

func (a *agent) activity(ctx context.Context, _ none) (Activity, error) {
	sample, err := a.sample(ctx, none{})
	activity := Activity{CPU: sample.CPU}
	for _, pid := range child.Family(os.Getpid()) {
		process, err := procfs.NewProc(pid)
		if err != nil {
			continue // it has just ended
		}
		counts, _ := process.IO() // where the kernel does not count, CPU time must do
		activity.Moved += node.Bytes(counts.WChar + counts.ReadBytes)
	}
	return activity, err
}
