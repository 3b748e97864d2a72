package stack

import (
	"cmp"
	"context"
	"iter"
	"math"
	"path/filepath"
	"runtime"

	"tilemark/internal/node"
	"tilemark/internal/record"
	"tilemark/internal/support/port"
	"tilemark/internal/support/service"
	"tilemark/internal/workload"
)

// HomeOf reserves a port for a service, and returns the folder, address and size that the service is to have.
func HomeOf(site workload.Site, offers workload.Service) (service.Home, error) {
	listener, err := site.Listen(offers)
	if err != nil {
		return service.Home{}, err
	}
	host, number, err := port.HandOver(listener)
	return service.Home{
		Dir: filepath.Join(site.Dir, string(site.Name)), Host: host, Port: number, Secret: site.Secret,
		CPUs: cmp.Or(int(math.Ceil(float64(site.CPUs))), runtime.NumCPU()), Memory: cmp.Or(site.Memory, node.GiB),
	}, err
}

// Supervised is a service as a workload.Server. It has nothing to prepare, and another tier audits what it stores.
type Supervised struct {
	*service.Service
	// Fault is the site's Fault function.
	Fault func(error)
}

var _ workload.Supervisor = Supervised{}

// Prepare implements workload.Server.
func (s Supervised) Prepare(context.Context, record.Load, int) error { return s.Death() }

// Audit reports to the site any resource that the service ran short of, since that is no failure of the platform.
func (s Supervised) Audit(context.Context, iter.Seq2[record.Write, error]) ([]string, error) {
	for _, shortage := range s.Shortages() {
		s.Fault(shortage)
	}
	return nil, nil
}

// Close implements workload.Server.
func (s Supervised) Close() error {
	s.Stop()
	return nil
}

// supervise returns the Serve function of a tier that only runs a service.
func supervise(
	offers workload.Service,
	start func(workload.Site, service.Home) (*service.Service, error),
) func(workload.Site) (workload.Server, error) {
	return func(site workload.Site) (workload.Server, error) {
		home, err := HomeOf(site, offers)
		if err != nil {
			return nil, err
		}
		started, err := start(site, home)
		if err != nil {
			return nil, err
		}
		return Supervised{started, site.Fault}, nil
	}
}
