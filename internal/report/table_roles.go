package report

import (
	"cmp"
	"fmt"
	"slices"

	"tilemark/internal/record"
	"tilemark/internal/report/phrase"
)

// usageByRole shows what the nodes of each role consumed in the steps.
func usageByRole(s record.Summary, steps []record.Step) table {
	t := table{
		Columns: []column{
			numbers("step"), numbers("load"), words("role"), numbers("nodes"), numbers("CPUs busy"), numbers("memory"),
			words("busiest"), numbers("used"), numbers("lag p99"),
		},
		Footnote: "CPUs and memory are sums over a role's nodes. " +
			"Used is the share of its own CPUs that the busiest kept busy.",
	}
	for _, step := range steps {
		roleOf := rolesOf(s, step)
		for _, nodes := range partition(step.Usage, roleOf) {
			var sum record.Usage
			for _, u := range nodes {
				sum.CPUs += u.CPUs
				sum.Memory += u.Memory
			}
			if slices.ContainsFunc(nodes, func(u record.Usage) bool { return u.Memory <= 0 }) {
				sum.Memory = 0 // A partial sum must not be taken for the total.
			}
			busiest := slices.MaxFunc(nodes, func(a, b record.Usage) int { return cmp.Compare(busy(a), busy(b)) })
			used, lag := plain(""), plain("")
			if busiest.CPULimit > 0 {
				used = plain(phrase.Percent(busy(busiest)))
			}
			if busiest.Driver {
				lag = optional(step.DriverLagP99, record.Millis.String)
			}
			t.add(count(int64(step.Number)), plain(fmt.Sprint(step.Load)),
				plain(roleOf(busiest)), count(int64(len(nodes))),
				plain(fmt.Sprintf("%.2f", sum.CPUs)), memory(sum.Memory), plain(busiest.Node), used, lag)
		}
	}
	return t
}

// rolesOf returns a function that gives a node's role or, if the setup lacks the node, its workload.
func rolesOf(s record.Summary, step record.Step) func(record.Usage) string {
	roles, workloads := map[string]string{}, map[string]string{}
	for _, node := range s.Setup.Nodes {
		roles[node.Name] = node.Role
	}
	for _, in := range step.Instances {
		workloads[in.Name] = in.Workload
	}
	return func(u record.Usage) string {
		if u.Driver {
			return "driver"
		}
		return cmp.Or(roles[u.Node], workloads[u.Instance], u.Node)
	}
}

// nodesByRole has a row for the nodes of each role and size.
func nodesByRole(all []record.Node) table {
	t := table{Columns: []column{
		words("role"), numbers("nodes"), words("host"), numbers("CPUs each"), numbers("memory each"), words("held by"),
	}}
	type size struct {
		role   string
		cpus   float64
		memory int64
	}
	for _, nodes := range partition(all, func(n record.Node) size { return size{n.Role, n.CPUs, n.Memory} }) {
		first := nodes[0]
		host, held := first.Host, first.Held
		if hosts := len(partition(nodes, func(n record.Node) string { return n.Host })); hosts > 1 {
			host = fmt.Sprintf("%d hosts", hosts)
		}
		if slices.ContainsFunc(nodes, func(n record.Node) bool { return n.Held != held }) {
			held = fmt.Sprintf("varies; %s: %s", first.Name, cmp.Or(held, dash))
		}
		t.add(plain(first.Role), count(int64(len(nodes))), plain(host),
			cpus(first.CPUs), memory(first.Memory), plain(held))
	}
	t.dropEmpty("host", "held by")
	return t
}
