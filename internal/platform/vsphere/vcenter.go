package vsphere

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/vmware/govmomi/find"
	"github.com/vmware/govmomi/object"
	"github.com/vmware/govmomi/property"
	"github.com/vmware/govmomi/vim25"
	"github.com/vmware/govmomi/vim25/methods"
	"github.com/vmware/govmomi/vim25/soap"
	"github.com/vmware/govmomi/vim25/types"

	"tilemark/internal/platform"
)

type ref = types.ManagedObjectReference

// vcenter is a connection. It logs in with its first call that needs that.
type vcenter struct {
	*vim25.Client
	login      *login
	datacenter platform.Lazy[*object.Datacenter]
}

func (s Settings) connect(ctx context.Context) (*vcenter, error) {
	u, user := s.endpoint()
	transport := soap.NewClient(u, s.Insecure != nil && *s.Insecure)
	transport.UserAgent = "tilemark"
	if err := trustAuthorities(transport, s.CAFile); err != nil {
		return nil, fmt.Errorf("reading the certificates to trust: %w", err)
	}
	if err := trustThumbprints(transport, s.KnownHosts); err != nil {
		return nil, fmt.Errorf("reading the known hosts: %w", err)
	}
	ctx, cancel := context.WithTimeout(ctx, platform.CallTimeout)
	defer cancel()
	client, err := vim25.NewClient(ctx, transport)
	switch {
	case err != nil && soap.IsCertificateUntrusted(err):
		return nil, fmt.Errorf("the certificate of %s is not trusted (%w); "+
			"name its authority under platform.ca_file, or set platform.insecure to true", u.Host, err)
	case err != nil:
		return nil, fmt.Errorf("no vCenter answers at %s: %w", u.Host, err)
	case !client.IsVC():
		return nil, fmt.Errorf("%s is an ESXi host, which cannot clone or migrate; name its vCenter", u.Host)
	}
	session := &login{client: transport, manager: *client.ServiceContent.SessionManager, user: user}
	v := &vcenter{Client: client, login: session}
	client.RoundTripper = v.login
	v.datacenter.Make = func(ctx context.Context) (*object.Datacenter, error) {
		if err := v.login.renew(ctx, 0); err != nil {
			return nil, err
		}
		found, err := find.NewFinder(client).DatacenterOrDefault(ctx, s.Datacenter)
		return found, under("datacenter", err)
	}
	return v, nil
}

// open returns a vCenter that we have logged in to.
func (c *cluster) open(ctx context.Context) (*vcenter, *object.Datacenter, error) {
	v, err := c.vcenter.Get(ctx)
	if err != nil {
		return nil, nil, err
	}
	datacenter, err := v.datacenter.Get(ctx)
	return v, datacenter, err
}

// under names the key whose object could not be found.
func under(key string, err error) error {
	if _, many := errors.AsType[*find.DefaultMultipleFoundError](err); many {
		return fmt.Errorf("there are several to choose from, so platform.%s must name one", key)
	} else if err != nil {
		return fmt.Errorf("platform.%s: %w", key, explain(err))
	}
	return nil
}

// read returns some properties of an object.
func read[Object any](ctx context.Context, v *vcenter, of ref, properties ...string) (o Object, err error) {
	err = property.DefaultCollector(v.Client).RetrieveOne(ctx, of, properties, &o)
	return o, explain(err)
}

// readAll is read for many, in one call and in no order.
func readAll[Object any](ctx context.Context, v *vcenter, of []ref, properties ...string) (all []Object, err error) {
	if len(of) > 0 {
		err = property.DefaultCollector(v.Client).Retrieve(ctx, of, properties, &all)
	}
	return all, explain(err)
}

// ahead returns how far another clock is from ours, whose reading takes one call.
func ahead(now func() (*time.Time, error)) (time.Duration, error) {
	asked := time.Now()
	theirs, err := now()
	if err != nil {
		return 0, explain(err)
	}
	return theirs.Sub(asked.Add(time.Since(asked) / 2)), nil
}

func (v *vcenter) ahead(ctx context.Context) (time.Duration, error) {
	return ahead(func() (*time.Time, error) { return methods.GetCurrentTime(ctx, v) })
}

func option(key, value string) types.BaseOptionValue {
	return &types.OptionValue{Key: key, Value: value}
}

// valueOf returns "" for an option that is not there.
func valueOf(options []types.BaseOptionValue, key string) string {
	for _, o := range options {
		if o := o.GetOptionValue(); o.Key == key && o.Value != nil {
			return fmt.Sprint(o.Value)
		}
	}
	return ""
}
