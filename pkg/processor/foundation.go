package processor

import (
	"cmp"
	"context"
	"net/netip"
	"slices"
	"strings"

	"github.com/slipway-k8s/slipway/internal/agent/config"
	"github.com/slipway-k8s/slipway/internal/fault"
	"github.com/slipway-k8s/slipway/internal/kubeadmapi"
	"github.com/slipway-k8s/slipway/internal/sealos"
	"github.com/slipway-k8s/slipway/internal/state"
	"github.com/slipway-k8s/slipway/pkg/bootstrap"
	"github.com/slipway-k8s/slipway/pkg/checker"
	"github.com/slipway-k8s/slipway/pkg/clusterfile"
)

// readFoundation takes from a sealos rootfs what a cluster settles as it is founded.
func (s *session) readFoundation(ctx context.Context) error {
	hosts := s.readHosts()
	if (s.record != nil && s.record.Phase != state.Founding) || len(hosts) == 0 || s.images.Rootfs(hosts[0].Facts.Arch) == nil {
		return nil
	}
	host, rootfs := hosts[0], *s.images.Rootfs(hosts[0].Facts.Arch)
	edited, err := s.plannedSetup().Edit(ctx, host, rootfs)
	if err != nil {
		return fault.BadInput("%w", err)
	}
	settings, err := rootfs.Settings(edited)
	if err != nil {
		return err
	}
	if err := s.useFoundation(settings, vipOf(rootfs, s.desired)); err != nil {
		return err
	}
	s.registry, err = registryOf(ctx, s.plannedSetup(), host)
	return err
}

// vipOf is zero unless the rootfs's label gives an address.
func vipOf(rootfs sealos.Image, cluster *clusterfile.Cluster) netip.Addr {
	vip, _ := netip.ParseAddr(strings.TrimSpace(slices.Concat(rootfs.Env, sealos.Env(cluster.Env)).Expand(rootfs.VIP)))
	return vip
}

// useFoundation puts settings beneath the Clusterfile's.
func (s *session) useFoundation(settings *clusterfile.Fragment, vip netip.Addr) error {
	beneath := settings.Kubeadm
	s.base = &state.Base{Init: string(beneath.Init), Cluster: string(beneath.Cluster), Join: string(beneath.Join), Kubelet: string(beneath.Kubelet), KubeProxy: string(beneath.KubeProxy)}
	s.desired = withDefaults(s.desired, &clusterfile.Cluster{VIP: vip, APIPort: settings.APIPort, PodSubnets: settings.PodSubnets, ServiceSubnets: settings.ServiceSubnets})
	if err := checkAsFile("the cluster with its image's settings", s.desired); err != nil {
		return err
	}
	return s.useSettings(s.desired)
}

// checkAsFile applies the file's own rules, such as no host inside the pod subnet.
func checkAsFile(name string, cluster *clusterfile.Cluster) error {
	text, err := cluster.WithoutSecrets().Marshal()
	if err == nil {
		_, err = clusterfile.Parse(name, text)
	}
	return err
}

// withDefaults takes what the file leaves open from other, if that has it.
func withDefaults(file, other *clusterfile.Cluster) *clusterfile.Cluster {
	cluster := *file
	if file.Defaulted.VIP {
		cluster.VIP = cmp.Or(other.VIP, file.VIP)
	}
	if file.Defaulted.APIPort {
		cluster.APIPort = cmp.Or(other.APIPort, file.APIPort)
	}
	if file.Defaulted.PodSubnets && other.PodSubnets != nil {
		cluster.PodSubnets = other.PodSubnets
	}
	if file.Defaulted.ServiceSubnets && other.ServiceSubnets != nil {
		cluster.ServiceSubnets = other.ServiceSubnets
	}
	return &cluster
}

func registryOf(ctx context.Context, setup bootstrap.Setup, host *checker.Host) (*config.Registry, error) {
	registry, err := setup.Registry(ctx, host)
	if err != nil {
		return nil, fault.BadInput("%w", err)
	}
	if registry == nil {
		return nil, nil
	}
	return &config.Registry{Name: registry.Domain, Port: registry.Port, IP: registry.IP}, nil
}

// useSettings decodes the kubeadm documents, over those that the cluster was founded on.
func (s *session) useSettings(cluster *clusterfile.Cluster) (err error) {
	s.documents = cluster.Kubeadm
	if base := s.base; base != nil {
		beneath := clusterfile.Kubeadm{Init: []byte(base.Init), Cluster: []byte(base.Cluster), Join: []byte(base.Join), Kubelet: []byte(base.Kubelet), KubeProxy: []byte(base.KubeProxy)}
		for _, document := range kubeadmDocuments(&s.documents, &beneath) {
			if *document.wanted, err = kubeadmapi.Overlay(*document.recorded, *document.wanted); err != nil {
				return err
			}
		}
	}
	s.kubeadm, err = kubeadmapi.Read(s.documents.Init, s.documents.Cluster, s.documents.Join)
	return err
}
