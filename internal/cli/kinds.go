package cli

import (
	"cmp"

	"tilemark/internal/action/change"
	"tilemark/internal/action/lanes"
	"tilemark/internal/agent"
	"tilemark/internal/appliance"
	"tilemark/internal/node"
	"tilemark/internal/plan"
	"tilemark/internal/platform"
	"tilemark/internal/platform/docker"
	"tilemark/internal/platform/kubernetes"
	"tilemark/internal/platform/libvirt"
	"tilemark/internal/platform/local"
	"tilemark/internal/platform/ssh"
	"tilemark/internal/platform/vsphere"
	"tilemark/internal/study"
	"tilemark/internal/workload"
	"tilemark/internal/workload/app"
	"tilemark/internal/workload/auction"
	"tilemark/internal/workload/desktop"
	"tilemark/internal/workload/http"
	"tilemark/internal/workload/mail"
	"tilemark/internal/workload/micro"
	"tilemark/internal/workload/social"
	"tilemark/internal/workload/standby"
	"tilemark/internal/workload/storage"
	"tilemark/internal/workload/store"
	"tilemark/internal/workload/tile"
)

// kinds is the one place that ties the names in studies to their implementations.
var kinds = plan.Kinds{
	Workloads: []workload.Kind{
		auction.Kind(),
		store.Kind(),
		social.Kind(),
		mail.Kind(),
		standby.Kind(),
		tile.Kind(tileParts...),
		desktop.Kind(),
		http.Kind(),
		app.Kind(),
		micro.Kind(),
		storage.Kind(),
	},
	Platforms: []platform.Kind{
		local.Kind(),
		docker.Kind(appliances(appliance.OCI), agent.Keys, libvirtKind),
		kubernetes.Kind(),
		ssh.Kind(),
		libvirtKind,
		vsphere.Kind(appliances(appliance.OVA)),
	},
	Actions: []plan.ActionKind{
		change.Elastic(),
		change.Failover(),
		lanes.Kind(), // it follows the failover, whose node it leaves alone
	},
	Drivers: map[string]func(study.Drivers) platform.Platform{
		"local": func(study.Drivers) platform.Platform { return local.New(local.Settings{}) },
		"ssh":   ssh.ForDrivers,
	},
}

// tileParts are the workloads of which a study can make a tile.
var tileParts = []workload.Kind{app.Kind(), auction.Kind(), store.Kind(), social.Kind(), mail.Kind(), standby.Kind()}

var libvirtKind = libvirt.Kind(appliances(appliance.Qcow2))

func appliances(format appliance.Format) platform.Appliances {
	return func(flavour node.Flavour) platform.Appliance {
		return appliance.Image{Flavour: cmp.Or(flavour, node.Embedded), Format: format}
	}
}
