package stack

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"tilemark/internal/node"
	"tilemark/internal/study"
	"tilemark/internal/support/service"
	"tilemark/internal/workload"
	"tilemark/internal/workload/kit/sqldb"
)

// The services that applications use.
const (
	sqlService       workload.Service = "sql"
	brokerService    workload.Service = "amqp"
	documentsService workload.Service = "mongodb"
)

// SQL is the settings of a workload's database.
type SQL struct {
	// DatabaseURL points to the user's own server, which takes the place of the database tier.
	DatabaseURL string `study:"database_url" json:"database_url,omitempty"`
}

// Check returns the engine of DatabaseURL, and reports a fault unless that is one of the given engines.
// If the study sets no URL, it returns the first of them.
func (s SQL) Check(section study.Section, engines ...sqldb.Engine) sqldb.Engine {
	at := section.Key("database_url")
	if !at.Exists() {
		return engines[0]
	}
	engine, err := sqldb.EngineOf(s.DatabaseURL)
	if err != nil {
		at.Faultf("%v", err)
	} else if !slices.Contains(engines, engine) {
		at.Faultf("this workload runs on %s, and not on %s", engines[0], engine)
	}
	return engine
}

// Describe names the engine, as a result's settings do.
func (s SQL) Describe(engine sqldb.Engine) string {
	if s.DatabaseURL != "" {
		return "own " + string(engine)
	}
	return string(engine)
}

// CleanExternal implements workload.ExternalCleaner.
func (s SQL) CleanExternal(ctx context.Context, dryRun bool) (found []workload.Leftover, err error) {
	if s.DatabaseURL == "" {
		return nil, nil
	}
	labels, err := sqldb.DropLeftovers(ctx, s.DatabaseURL, dryRun)
	for _, label := range labels {
		run, _, _ := strings.Cut(label, "_")
		found = append(found, workload.Leftover{Run: node.RunID(run), Kind: "schema", ID: sqldb.SchemaPrefix + label})
	}
	return found, err
}

// Tier returns the database's tier, or none if the user provides the server.
// The database's clients are the servers of the given role, and data is the size of its rows in SQLite.
func (s SQL) Tier(engine sqldb.Engine, clients node.Role, data node.Bytes) []Tier {
	if s.DatabaseURL != "" {
		return nil
	}
	program, start := service.PostgreSQL, service.StartPostgres
	if engine == sqldb.MariaDB {
		program, start = service.MariaDB, service.StartMariaDB
	}
	return []Tier{{
		Name: "db", Memory: node.GiB, layer: stores, Tier: workload.Tier{Programs: []node.Program{program}},
		Needs: func(int) node.Needs {
			return node.Needs{Descriptors: 1000, Memory: 256 * node.MiB, Disk: 4*data + 512*node.MiB}
		},
		Serve: supervise(sqlService, func(site workload.Site, home service.Home) (*service.Service, error) {
			// Allow for one more client, since a departed one's connections may be noticed only after it is replaced.
			return start(site.Starting, home, (site.Most[clients]+1)*sqldb.Connections)
		}),
	}}
}

// Server returns where an application server keeps its rows.
func (s SQL) Server(site workload.Site, engine sqldb.Engine) (server sqldb.Server, err error) {
	server = sqldb.Server{URL: s.DatabaseURL, Label: site.Label, First: site.Index == 0, Ours: s.DatabaseURL == ""}
	if server.Ours {
		buildURL := service.PostgresURL
		if engine == sqldb.MariaDB {
			buildURL = service.MariaURL
		}
		server.URL, err = urlOf(site, sqlService, buildURL)
	}
	return server, err
}

func urlOf(site workload.Site, offered workload.Service, form func(address, secret string) string) (string, error) {
	addresses := workload.Addresses(site.Peers, offered)
	if len(addresses) == 0 {
		return "", fmt.Errorf("no node serves %s", offered)
	}
	return form(addresses[0], site.Secret), nil
}

// Broker is the tier of RabbitMQ.
func Broker() Tier {
	return Tier{
		Name:   "broker",
		Memory: 512 * node.MiB,
		layer:  stores,
		Tier:   workload.Tier{Programs: []node.Program{service.RabbitMQ}},
		Needs: func(int) node.Needs {
			return node.Needs{Descriptors: 512, Memory: 192 * node.MiB, Disk: 128 * node.MiB}
		},
		Serve: supervise(brokerService, func(site workload.Site, home service.Home) (*service.Service, error) {
			return service.StartRabbitMQ(site.Starting, home)
		}),
	}
}

// BrokerURL returns the URL of a site's Broker tier.
func BrokerURL(site workload.Site) (string, error) {
	return urlOf(site, brokerService, service.RabbitURL)
}

// Documents is the tier of MongoDB, sized to hold the given amount of data.
func Documents(data node.Bytes) Tier {
	return Tier{
		Name:   "documents",
		Memory: node.GiB,
		layer:  stores,
		Tier:   workload.Tier{Programs: []node.Program{service.MongoDB}},
		Needs: func(int) node.Needs {
			return node.Needs{Descriptors: 1000, Memory: 512 * node.MiB, Disk: 2*data + 512*node.MiB}
		},
		Serve: supervise(documentsService, func(site workload.Site, home service.Home) (*service.Service, error) {
			return service.StartMongoDB(site.Starting, home)
		}),
	}
}

// DocumentsURL returns the URL of a site's Documents tier.
func DocumentsURL(site workload.Site) (string, error) {
	return urlOf(site, documentsService, service.MongoURL)
}

// OnlyFull reports keys that the embedded stack has no use for.
func OnlyFull(section study.Section, kind Kind, keys ...string) {
	for _, key := range keys {
		if at := section.Key(key); at.Exists() && kind != Full {
			at.Faultf("%s is only for the full stack; add \"stack: full\"", at)
		}
	}
}
