package app

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"

	"tilemark/internal/record"
	"tilemark/internal/workload/kit/audit"
	"tilemark/internal/workload/kit/sqldb"
	"tilemark/internal/workload/social/wire"
)

// Audit checks that every person and event that was acknowledged since Prepare is stored, with
// whole images. It returns a sentence for each kind of violation, with a count and an example.
func (a *App) Audit(ctx context.Context, writes iter.Seq2[record.Write, error]) (findings []string, err error) {
	return audit.Rules{
		Writes: map[string]audit.Check{
			wire.PersonWrite: a.storedIn("people"),
			wire.EventWrite:  a.storedIn("events"),
		},
		Invariants: []audit.Invariant{{
			What: "New events that a search for one of their tags would not find",
			Offenders: `
				SELECT e.id FROM events e WHERE e.id >= ?1 AND length(e.tags) - length(replace(e.tags, ' ', '')) + 1 <>
					(SELECT count(*) FROM taggings WHERE id >= e.id * ?2 AND id < (e.id + 1) * ?2)`,
			Arguments: []any{int64(firstStepID), partIDs},
			Example:   "event %d",
		}},
	}.Run(ctx, a.db, writes)
}

// storedIn returns the check for the rows of a table, and for their images.
func (a *App) storedIn(table string) audit.Check {
	row := audit.Stored{
		OwnerAndValue: sqldb.Statement(`SELECT town, display_crc FROM ` + table + ` WHERE id = ?`),
		Lost:          "Acknowledged " + table + " that are not stored",
		Altered:       "Acknowledged " + table + " that are stored with another town or picture",
		Example:       "number %d in town %d with picture %08x",
	}
	pictureByID := sqldb.Statement(`SELECT ` + pictureColumns + ` FROM ` + table + ` WHERE id = ?`)
	return func(c *sqldb.Conn, write record.Write, report *audit.Report) error {
		if err := row.Check(c, write, report); err != nil {
			return err
		}
		var p picture
		err := c.Row(pictureByID, write.Key).Scan(p.fieldsAfter()...)
		if errors.Is(err, sql.ErrNoRows) {
			return nil
		}
		if err != nil {
			return err
		}
		for z := range size(sizes) {
			whole, err := a.isWhole(p, z)
			if err != nil {
				return err
			}
			if !whole {
				report.Add("Images of acknowledged "+table+" that are missing or damaged",
					fmt.Sprintf("the %s of number %d", imageNames[z], write.Key))
			}
		}
		return nil
	}
}

// isWhole reads an image from its file, and reports whether it has the recorded length and checksum.
func (a *App) isWhole(p picture, z size) (whole bool, err error) {
	err = a.readImage(p.id, z, func(file *io.SectionReader) error {
		image, err := io.ReadAll(file)
		whole = sumOf(image) == p.images[z]
		return err
	})
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, io.EOF) {
		return false, nil
	}
	return whole, err
}
