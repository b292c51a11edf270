package helm

import (
	"log/slog"

	"helm.sh/helm/v4/pkg/action"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/discovery/cached/memory"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/restmapper"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/slipway-k8s/slipway/internal/kube"
)

// connection leads Helm through a master's SSH connection, and keeps it from reading the user's kubeconfig.
type connection struct {
	api       *kube.Client
	namespace string
	discovery discovery.CachedDiscoveryInterface
}

func newConfiguration() *action.Configuration {
	return action.NewConfiguration(action.ConfigurationSetLogger(slog.DiscardHandler))
}

func connect(api *kube.Client, namespace string) (*action.Configuration, error) {
	client, err := discovery.NewDiscoveryClientForConfig(api.Config())
	if err != nil {
		return nil, err
	}
	configuration := newConfiguration()
	return configuration, configuration.Init(connection{api, namespace, memory.NewMemCacheClient(client)}, namespace, "secret")
}

func (c connection) ToRESTConfig() (*rest.Config, error) { return c.api.Config(), nil }

func (c connection) ToDiscoveryClient() (discovery.CachedDiscoveryInterface, error) {
	return c.discovery, nil
}

func (c connection) ToRESTMapper() (meta.RESTMapper, error) {
	return restmapper.NewDeferredDiscoveryRESTMapper(c.discovery), nil
}

func (c connection) ToRawKubeConfigLoader() clientcmd.ClientConfig {
	return clientcmd.NewDefaultClientConfig(clientcmdapi.Config{}, &clientcmd.ConfigOverrides{Context: clientcmdapi.Context{Namespace: c.namespace}})
}
