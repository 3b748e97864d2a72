package kubernetes

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/go-logr/logr"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/apimachinery/pkg/types"
	_ "k8s.io/client-go/plugin/pkg/client/auth/oidc" // for kubeconfigs with that provider
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"

	"tilemark/internal/node"
	"tilemark/internal/platform"
)

// api is the API server. The generated clients are left out, as they would put every API group into every agent.
type api struct {
	config *rest.Config
	client *rest.RESTClient
	// ahead is how far the server's clock is ahead of ours.
	ahead atomic.Int64
	// lost is when a call last went unanswered.
	lost atomic.Pointer[time.Time]
}

func connect(s Settings) (*api, error) {
	klog.SetLogger(logr.Discard()) // it would write over the progress display
	config, err := loadKubeconfig(s)
	if err != nil {
		return nil, err
	}
	scheme := runtime.NewScheme()
	metav1.AddToGroupVersion(scheme, schema.GroupVersion{Version: "v1"})
	config.NegotiatedSerializer = serializer.NewCodecFactory(scheme).WithoutConversion()
	config.WarningHandler = rest.NoWarnings{}
	config.UserAgent = "tilemark"
	config.QPS = -1 // the controller bounds its calls, and the server can ask for pauses
	a := &api{config: config}
	plain := rest.CopyConfig(config)
	plain.Wrap(func(next http.RoundTripper) http.RoundTripper { return listener{next, a} })
	a.client, err = rest.UnversionedRESTClientFor(plain)
	return a, err
}

// listener learns the server's clock from its answers, and notes their absence.
type listener struct {
	http.RoundTripper
	api *api
}

func (c listener) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := c.RoundTripper.RoundTrip(request)
	if err == nil {
		if date, err := http.ParseTime(response.Header.Get("Date")); err == nil {
			c.api.ahead.Store(int64(time.Until(date)))
		}
	} else if !errors.Is(request.Context().Err(), context.Canceled) {
		c.api.lost.Store(new(time.Now()))
	}
	return response, err
}

// now is the server's time, to a second or so, on which all controllers agree.
func (a *api) now() time.Time { return time.Now().Add(time.Duration(a.ahead.Load())) }

// kind is one of the API's resources.
type kind struct{ group, plural string }

var (
	namespaces   = kind{"", "namespaces"}
	hosts        = kind{"", "nodes"}
	pods         = kind{"", "pods"}
	claims       = kind{"", "persistentvolumeclaims"}
	events       = kind{"", "events"}
	volumes      = kind{"", "persistentvolumes"}
	quotas       = kind{"", "resourcequotas"}
	csiNodes     = kind{"storage.k8s.io", "csinodes"}
	selfReviews  = kind{"authentication.k8s.io", "selfsubjectreviews"}
	statefulSets = kind{"apps", "statefulsets"}
	leases       = kind{"coordination.k8s.io", "leases"}
	classes      = kind{"storage.k8s.io", "storageclasses"}
	reviews      = kind{"authorization.k8s.io", "selfsubjectaccessreviews"}
)

// ref is an object, a part of one or, without a name, all of a kind.
type ref struct {
	kind
	namespace, name, part string
}

func (k kind) in(namespace, name string) ref { return ref{kind: k, namespace: namespace, name: name} }

func (r ref) sub(part string) ref {
	r.part = part
	return r
}

// query is a request's parameters.
type query map[string]string

func (a *api) request(verb string, r ref, q query) *rest.Request {
	path := []string{"api", "v1"}
	if r.group != "" {
		path = []string{"apis", r.group, "v1"}
	}
	request := a.client.Verb(verb).AbsPath(path...).NamespaceIfScoped(r.namespace, r.namespace != "").Resource(r.plural)
	if r.name != "" {
		request.Name(r.name)
	}
	if r.part != "" {
		request.SubResource(r.part)
	}
	for name, value := range q {
		request.Param(name, value)
	}
	return request
}

// do makes a call. After a refusal of its credentials it makes it once more, since a plugin then fetches new ones.
func (a *api) do(ctx context.Context, verb string, r ref, q query, body []byte) (reply []byte, err error) {
	ctx, cancel := context.WithTimeout(ctx, platform.CallTimeout)
	defer cancel()
	for range 2 {
		request := a.request(verb, r, q)
		if verb == http.MethodPatch {
			request.SetHeader("Content-Type", string(types.MergePatchType)).Body(body)
		} else if body != nil {
			request.SetHeader("Content-Type", "application/json").Body(body)
		}
		result := request.Do(ctx)
		reply, _ = result.Raw() // unlike this error, result.Error has the server's own words
		if !apierrors.IsUnauthorized(result.Error()) {
			return reply, result.Error()
		}
		err = result.Error()
	}
	return nil, err
}

func get[Object any](ctx context.Context, a *api, r ref, q query) (object Object, err error) {
	reply, err := a.do(ctx, http.MethodGet, r, q, nil)
	if err != nil {
		return object, err
	}
	err = json.Unmarshal(reply, &object)
	return object, err
}

func list[Object any](ctx context.Context, a *api, r ref, q query) ([]Object, error) {
	all, err := get[struct{ Items []Object }](ctx, a, r, q)
	return all.Items, err
}

// send returns the object as the server has it afterwards.
func send[Object any](
	ctx context.Context, a *api, verb string, r ref, q query, object Object,
) (made Object, err error) {
	body, err := json.Marshal(object)
	if err != nil {
		return made, err
	}
	reply, err := a.do(ctx, verb, r, q, body)
	if err != nil {
		return made, err
	}
	err = json.Unmarshal(reply, &made)
	return made, err
}

// isTransient reports whether an error says nothing of what was asked about, and so may pass.
func isTransient(err error) bool {
	refusal, answered := errors.AsType[*apierrors.StatusError](err)
	if !answered {
		return err != nil
	}
	return refusal.Status().Code >= http.StatusInternalServerError || apierrors.IsTooManyRequests(err)
}

// markUnreachable marks a transient error, so that calls to agents wait for the API server to come back.
func markUnreachable(err error) error {
	if isTransient(err) {
		return fmt.Errorf("%w: %w", node.ErrUnreachable, err)
	}
	return err
}

// retryTransient repeats a call through an outage.
func retryTransient(ctx context.Context, call func() error) error {
	return platform.Retry(ctx, time.Second, node.Outage, isTransient, call)
}

// LostSince implements platform.OutageReporter.
func (c *cluster) LostSince(moment time.Time) bool {
	a, err := c.api()
	return err == nil && cmp.Or(a.lost.Load(), &moment).After(moment)
}
