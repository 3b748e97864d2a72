package auction

import (
	"cmp"
	"fmt"
	"path"
	"path/filepath"

	"tilemark/internal/node"
	"tilemark/internal/study"
	"tilemark/internal/support/service"
	"tilemark/internal/workload"
	"tilemark/internal/workload/auction/app"
	"tilemark/internal/workload/kit/serve"
	"tilemark/internal/workload/kit/sqldb"
	"tilemark/internal/workload/kit/stack"
)

// Full holds the settings of the full stack. A setting that is empty defaults to the first of its choices.
type Full struct {
	stack.SQL
	Database sqldb.Engine `study:"database,oneof=postgresql|mariadb" json:"database,omitempty"`
	Web      string       `study:"web,oneof=nginx|apache" json:"web,omitempty"`
	// History is where past bids, attendances and images are kept. With "sql" the images are files.
	History string `study:"history,oneof=sql|mongodb" json:"history,omitempty"`
	// SharedDir is a folder for those files that every application server sees.
	// The default is the platform's, if it has one.
	SharedDir string `study:"shared_dir" json:"shared_dir,omitempty"`
}

const inMongo = "mongodb"

func (f *Full) check(section study.Section) {
	engine := f.Check(section, sqldb.PostgreSQL, sqldb.MariaDB)
	if f.DatabaseURL != "" {
		if f.Database != "" && engine != "" && f.Database != engine {
			section.Key("database").Faultf("workload.database is %s, but database_url is that of %s; remove this",
				f.Database, engine)
		}
		f.Database = engine
	}
	switch at := section.Key("shared_dir"); {
	case !at.Exists():
	case f.History == inMongo:
		at.Faultf("with history in MongoDB the images are there too, so there is no use for %s", at)
	case !path.IsAbs(f.SharedDir):
		at.Faultf("%s is a folder in the application's nodes, and must start with a slash", at)
	}
}

func (f *Full) engine() sqldb.Engine { return cmp.Or(f.Database, sqldb.PostgreSQL) }

func (f *Full) describe() string {
	web, history := cmp.Or(f.Web, "nginx"), cmp.Or(f.History, "sql")
	text := fmt.Sprintf("%s, %s, history in %s", web, f.Describe(f.engine()), history)
	if f.SharedDir != "" {
		text += ", images in a folder of the study's"
	}
	return text
}

// maxServers is the most servers that a tier may have.
const maxServers = 200

// tiers returns the full stack, sized for the given users and data. Nearly all of the data is images.
func (f *Full) tiers(data node.Bytes, users int) stack.Stack {
	s := stack.Stack{Workload: string(role)}
	s.Tiers = append(f.Tier(f.engine(), s.Role(stack.AppName), data/16), stack.Broker())

	// A user has two polls waiting, each on a connection of its own.
	needs := node.Needs{Descriptors: 3 * users, Memory: 64*node.MiB + node.Bytes(users)*96*node.KiB, Disk: data}
	if f.History == inMongo {
		s.Tiers = append(s.Tiers, stack.Documents(data))
		needs.Disk = 0
	}
	application := stack.App(needs, f.serve)
	application.Most = maxServers
	application.Shares = f.History != inMongo && f.SharedDir == ""

	kind := service.Nginx
	if f.Web == "apache" {
		kind = service.Apache
	}
	web := stack.Web(kind, s.Role(stack.AppName), 4, min(data, 2*node.GiB))
	web.Most = maxServers
	s.Tiers = append(s.Tiers, application, web, stack.Balancer())
	return s
}

func (f *Full) serve(site workload.Site) (workload.Server, error) {
	var on app.Services
	var errs [3]error
	on.Database, errs[0] = f.Server(site, f.engine())
	on.Broker, errs[1] = stack.BrokerURL(site)
	if f.History == inMongo {
		on.Documents, errs[2] = stack.DocumentsURL(site)
	} else {
		on.Files = filepath.Join(cmp.Or(f.SharedDir, site.Shared, site.Dir), "tilemark-"+site.Label)
	}
	if err := cmp.Or(errs[:]...); err != nil {
		return nil, err
	}
	application, err := app.OpenOn(site, on)
	if err != nil {
		return nil, err
	}
	return serve.Behind(site, application)
}
