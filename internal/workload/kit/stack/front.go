package stack

import (
	"context"
	"net/netip"

	"tilemark/internal/node"
	"tilemark/internal/record"
	"tilemark/internal/support/service"
	"tilemark/internal/workload"
	"tilemark/internal/workload/kit/serve"
	"tilemark/internal/workload/kit/sqldb"
)

// Web returns the tier of web servers in front of the given role's servers.
// A user holds descriptorsPerUser at each web server, and cached is how much they may cache.
func Web(kind service.WebServer, servers node.Role, descriptorsPerUser int, cached node.Bytes) Tier {
	perUser := 128 * node.KiB
	if kind.Program == service.Apache.Program {
		perUser = 768 * node.KiB // Apache has threads for each user
	}
	return Tier{
		Name: "web", layer: webServers, Tier: workload.Tier{Programs: []node.Program{kind.Program}},
		Needs: func(users int) node.Needs {
			return node.Needs{
				Descriptors: descriptorsPerUser * users,
				Memory:      32*node.MiB + node.Bytes(users)*perUser,
				Disk:        cached,
			}
		},
		Serve: func(site workload.Site) (workload.Server, error) {
			home, err := HomeOf(site, workload.HTTPS)
			if err != nil {
				return nil, err
			}
			upstreams := workload.Addresses(site.Peers, workload.HTTP)
			started, err := service.StartWeb(site.Starting, kind, home, site.Certificate, upstreams, site.Most[servers])
			if err != nil {
				return nil, err
			}
			return web{Supervised{started.Service, site.Fault}, started}, nil
		},
	}
}

type web struct {
	Supervised
	server *service.Web
}

func (w web) Prepare(ctx context.Context, load record.Load, _ int) error {
	return w.server.Restart(ctx, load.Users)
}

// Rewire implements workload.Proxy.
func (w web) Rewire(ctx context.Context, peers []workload.Endpoint) error {
	return w.server.Rewire(ctx, workload.Addresses(peers, workload.HTTP))
}

// Balancer is the tier of HAProxy, of which two can share an address.
func Balancer() Tier {
	return Tier{
		Name:  "balancer",
		layer: balancers,
		Tier: workload.Tier{
			Most:     2,
			Programs: []node.Program{service.HAProxy},
			Floating: []node.Program{service.Keepalived},
		},
		Needs: func(users int) node.Needs {
			return node.Needs{Descriptors: 2*users + 256, Memory: 64*node.MiB + node.Bytes(users)*16*node.KiB}
		},
		Serve: serveBalancer,
	}
}

func serveBalancer(site workload.Site) (workload.Server, error) {
	home, err := HomeOf(site, workload.HTTPS)
	var float *service.FloatingIP
	if err == nil && site.Floating != "" {
		float = &service.FloatingIP{Rank: site.Index}
		float.Address, err = netip.ParseAddr(site.Floating)
	}
	if err != nil {
		return nil, err
	}
	started, err := service.StartBalancer(site.Starting, home, workload.Addresses(site.Peers, workload.HTTPS), float)
	if err != nil {
		return nil, err
	}
	return balancer{Supervised{started.Service, site.Fault}, started}, nil
}

type balancer struct {
	Supervised
	server *service.Balancer
}

// Prepare waits until HAProxy has seen that the web servers have restarted.
func (b balancer) Prepare(ctx context.Context, _ record.Load, _ int) error {
	return b.server.AwaitBackends(ctx)
}

// ThreeTiers returns the stack of an application between nginx and PostgreSQL.
// It is given what the application needs on the embedded stack, and how much of that disk space is files.
func ThreeTiers(
	name string,
	sql SQL,
	needs node.Needs,
	files node.Bytes,
	open func(workload.Site, sqldb.Server) (serve.Application, error),
) Stack {
	s := Stack{Workload: name}
	rows := needs.Disk - files
	needs.Disk = files
	app := App(needs, func(site workload.Site) (workload.Server, error) {
		server, err := sql.Server(site, sqldb.PostgreSQL)
		if err != nil {
			return nil, err
		}
		application, err := open(site, server)
		if err != nil {
			return nil, err
		}
		return serve.Behind(site, application)
	})
	s.Tiers = sql.Tier(sqldb.PostgreSQL, s.Role(AppName), rows)
	s.Tiers = append(s.Tiers, app, Web(service.Nginx, s.Role(AppName), 2, files))
	return s
}
