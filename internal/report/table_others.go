package report

import (
	"fmt"

	"tilemark/internal/record"
	"tilemark/internal/report/phrase"
)

// othersTable says what other programs did on each host, and which were taken to be the user's own service.
func othersTable(step record.Step) table {
	const serviceColumn = "counted as your service"
	t := table{
		Columns: []column{
			words("host"), numbers("CPUs of other programs"), numbers("taken from the run"),
			words("the busiest"), words(serviceColumn),
		},
		Footnote: "What they took is a share of the CPU time " +
			"that the nodes or drivers which they held up most had wanted.",
	}
	for _, others := range step.Others {
		if len(others.Programs)+len(others.Service) > 0 {
			t.add(plain(others.Host), plain(fmt.Sprintf("%.2f", others.CPUs)), plain(phrase.Percent(others.Share)),
				plain(phrase.Line(others.Programs.String())), plain(phrase.Line(others.Service.String())))
		}
	}
	t.dropEmpty("the busiest", serviceColumn)
	return t
}
