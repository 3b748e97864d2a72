package harness

import (
	"slices"

	"tilemark/internal/qos"
	"tilemark/internal/record"
)

// redact cleans the examples of failures, which can quote a request or a reply.
func (m *measurement) redact(second record.Second) {
	for _, tally := range slices.Concat(second.Measured, second.Unmeasured) {
		for i, failure := range tally.Failures {
			tally.Failures[i].Example = m.repeat.plan.Redact(failure.Example)
		}
	}
}

// redactPlaces cleans the names of hosts and datastores, which a study may have taken from the environment.
func (p *Plan) redactPlaces(e *qos.Evidence) {
	for i := range e.Usage {
		e.Usage[i].Host = p.Redact(e.Usage[i].Host)
	}
	for i := range e.Infra {
		op := &e.Infra[i]
		for _, text := range []*string{&op.Failure, &op.From.Host, &op.From.Datastore, &op.To.Host, &op.To.Datastore} {
			*text = p.Redact(*text)
		}
	}
}
