package lanes

import (
	"context"
	"time"

	"tilemark/internal/platform"
	"tilemark/internal/record"
)

// Migration returns a lane's Do. A platform's word is not enough: the node must then be found in its new place.
func Migration(node platform.Movable) Operation {
	return func(ctx context.Context, op *record.InfraOperation) (err error) {
		op.From, err = node.Locate(ctx)
		if err != nil {
			return err
		}
		downtime, err := node.Move(ctx, op.Kind)
		if err != nil {
			return err
		}
		if downtime != nil {
			op.Downtime = new(record.ToMillis(*downtime))
		}
		return platform.Poll(ctx, 200*time.Millisecond, func() (bool, error) {
			op.To, err = node.Locate(ctx)
			return moved(op.Kind, op.From, op.To), err
		})
	}
}

func moved(kind record.InfraKind, from, to record.Location) bool {
	if kind == record.StorageMigration {
		return from.Datastore != to.Datastore
	}
	return from.Host != to.Host && (kind == record.LiveMigration || from.Disk != to.Disk)
}
