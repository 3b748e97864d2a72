package full

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"maps"
	"slices"

	"tilemark/internal/record"
	"tilemark/internal/workload/kit/audit"
	"tilemark/internal/workload/mail/wire"
)

// Audit waits for the queue to empty, tells the site how long deliveries took, and checks the maildirs.
func (s *server) Audit(ctx context.Context, writes iter.Seq2[record.Write, error]) ([]string, error) {
	accepted, err := readAccepted(writes)
	if err != nil {
		return nil, err
	}
	left, err := drain(ctx, s.postfix.Queued)
	for _, shortage := range slices.Concat(s.postfix.Shortages(), s.dovecot.Shortages()) {
		s.site.Fault(shortage)
	}
	if err != nil {
		return nil, fmt.Errorf("waiting for Postfix's queue to empty: %w", err)
	}
	waits := s.postfix.Waits()
	s.site.Queued(waits.At(95))
	findings, err := s.maildirs.audit(ctx, accepted, s.site.Lost)
	switch {
	case len(findings) > 0 && left > 0:
		findings = append(findings,
			fmt.Sprintf("Messages that were still in Postfix's queue when it had not shrunk for %v: %d.",
				stalled, left))
	case len(findings) == 0 && err == nil && len(waits) == 0 && len(accepted.deliveries) > 0:
		err = errors.New("mail was delivered, but the log of Postfix does not say how long that took")
	}
	return findings, err
}

// accepted is the mail that users saw accepted.
type accepted struct {
	fingerprints map[wire.Serial]wire.Fingerprint
	deliveries   map[wire.Account][]wire.Serial
}

func readAccepted(writes iter.Seq2[record.Write, error]) (accepted, error) {
	all := accepted{map[wire.Serial]wire.Fingerprint{}, map[wire.Account][]wire.Serial{}}
	for write, err := range writes {
		switch serial, to := wire.Serial(write.Key), wire.Account(write.Owner); {
		case err != nil:
			return all, fmt.Errorf("auditing the writes: %w", err)
		case write.Kind == wire.MessageWrite:
			all.fingerprints[serial] = wire.Fingerprint(write.Value)
		case write.Kind == wire.DeliveryWrite:
			all.deliveries[to] = append(all.deliveries[to], serial)
		default:
			return all, fmt.Errorf("auditing the writes: unknown kind of write %q", write.Kind)
		}
	}
	return all, nil
}

// audit checks that each recipient has, or once had, one whole copy of each message.
// It calls lost for each copy that is missing or damaged.
func (m *maildirs) audit(ctx context.Context, mail accepted, lost func()) ([]string, error) {
	var report audit.Report
	for _, account := range slices.Sorted(maps.Keys(mail.deliveries)) {
		held, err := copiesIn(ctx, m.of(account), mail.fingerprints)
		if err != nil {
			return nil, fmt.Errorf("auditing the mail of %s: %w", account.Address(), err)
		}
		for _, serial := range mail.deliveries[account] {
			switch c, example := held[serial], serial.MessageID()+" to "+account.Address(); {
			case len(c.files) == 0:
				report.Add("Accepted messages that did not reach a recipient", example)
				lost()
			case c.damaged:
				report.Add("Accepted messages whose body is not what was sent", example)
				lost()
			case len(c.files) > 1:
				report.Add("Accepted messages that reached a recipient more than once",
					fmt.Sprintf("%s, %d times", example, len(c.files)))
			}
		}
	}
	return report.Findings(), nil
}
