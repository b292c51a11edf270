package processor

import (
	"context"
	"net/netip"

	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/slipway-k8s/slipway/pkg/checker"
	"github.com/slipway-k8s/slipway/pkg/runtime"
)

// Kubeconfig returns the administrator's kubeconfig, pointed at a master that answers now.
func Kubeconfig(ctx context.Context, target Target, options Options) (kubeconfig []byte, err error) {
	err = inSession(ctx, "kubeconfig", toRead, target, options, func(ctx context.Context, s *session) error {
		if err := s.requireRecord(ctx); err != nil {
			return err
		}
		if err := s.openAccess(ctx); err != nil {
			return err
		}
		master, err := s.access.FirstServing(ctx, s.masters())
		if err != nil {
			master = s.masters()[0]
			s.note("no API server answers now: %v", err)
		}
		kubeconfig, err = s.kubeconfig(ctx, master)
		return err
	})
	return kubeconfig, err
}

// kubeconfig names everything after the cluster, so that those of several clusters can be merged.
func (s *session) kubeconfig(ctx context.Context, master *checker.Host) ([]byte, error) {
	text, err := master.Conn.Output(ctx, "cat", runtime.AdminKubeconfig)
	if err != nil {
		return nil, err
	}
	admin, err := clientcmd.Load(text)
	if err != nil {
		return nil, err
	}
	if err := clientcmdapi.MinifyConfig(admin); err != nil {
		return nil, err
	}
	name, current := s.record.Name, admin.Contexts[admin.CurrentContext]
	cluster := admin.Clusters[current.Cluster]
	cluster.Server = "https://" + netip.AddrPortFrom(master.IP, s.access.APIPort).String()
	return clientcmd.Write(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{name: cluster},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{name + "-admin": admin.AuthInfos[current.AuthInfo]},
		Contexts:       map[string]*clientcmdapi.Context{name: {Cluster: name, AuthInfo: name + "-admin"}},
		CurrentContext: name,
	})
}
