package processor

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/slipway-k8s/slipway/internal/agent/config"
	"github.com/slipway-k8s/slipway/internal/fault"
	"github.com/slipway-k8s/slipway/internal/kube"
	"github.com/slipway-k8s/slipway/internal/kubeadmapi"
	"github.com/slipway-k8s/slipway/internal/pki"
	"github.com/slipway-k8s/slipway/internal/sealos"
	"github.com/slipway-k8s/slipway/internal/ssh"
	"github.com/slipway-k8s/slipway/pkg/checker"
	"github.com/slipway-k8s/slipway/pkg/clusterfile"
)

// sealos copies its state to every master, into the home of whoever ran it.
const readSavedState = `for file in /root/.sealos/"$1"/Clusterfile /home/*/.sealos/"$1"/Clusterfile; do [ ! -f "$file" ] || exec cat "$file"; done`

// adoption is a cluster that sealos built, as it was found.
type adoption struct {
	id               string
	masters, workers []*checker.Host
	// registry is the host whose rootfs directory holds the container images.
	registry *checker.Host
	altNames []string
}

// builtBySealos reports that a desired master is a node that sealos made, and no record says that it was adopted.
func (s *situation) builtBySealos() bool {
	return s.record == nil && slices.ContainsFunc(s.readHosts(), func(host *checker.Host) bool {
		return host.Role == clusterfile.Master && len(host.SealosClusters()) > 0
	})
}

// planAdoption takes the cluster as it is. Whatever else the file asks is left to the next plan.
func (s *session) planAdoption(ctx context.Context) (*work, error) {
	w := &work{plan: newPlan(s.desired.Name), adoption: &adoption{}, partial: true}
	w.plan.Warnings = append(w.plan.Warnings, s.desired.Warnings...)
	if s.sortAdopted(w); len(w.plan.Refusals) > 0 {
		return w, nil
	}
	a := w.adoption
	w.masters = slices.SortedFunc(slices.Values(addressesOf(a.masters)), netip.Addr.Compare)
	if err := s.readSavedImages(ctx, a); err != nil {
		return w, err
	}
	if err := s.readSealosCluster(ctx, w); err != nil {
		return w, err
	}
	for _, host := range slices.Concat(a.masters, a.workers) {
		detail := "the agent takes over the VIP from lvscare"
		if host.Role == clusterfile.Master {
			detail = "holds the cluster's record, and runs a copy of the registry"
		}
		w.plan.change(ActionAdopt, host, detail)
	}
	w.plan.warn("do not use sealos on this cluster again; whatever else the file changes is planned after the adoption")
	return w, nil
}

func refuseAdoption(plan *Plan, host netip.Addr, remedy, problem string, args ...any) {
	plan.refuse(checker.Finding{Host: host, Check: "adopt", Problem: fmt.Sprintf(problem, args...), Remedy: remedy})
}

func (s *session) sortAdopted(w *work) {
	a := w.adoption
	for _, spec := range s.desired.Hosts {
		switch host := s.hosts[spec.IP]; {
		case host.Err != nil:
			w.plan.refuse(checker.ConnectionFinding(host))
		case len(host.SealosClusters()) == 0: // the next plan joins it
		case !slices.Contains(host.SealosClusters(), s.desired.Name):
			refuseAdoption(w.plan, host.IP, "use that name as metadata.name", "belongs to sealos's cluster %s", strings.Join(host.SealosClusters(), " or "))
		case host.Role == clusterfile.Master:
			a.masters = append(a.masters, host)
		default:
			a.workers = append(a.workers, host)
		}
	}
	for _, host := range slices.Concat(a.masters, a.workers) {
		if host.Facts.SealosRegistry {
			a.registry = cmp.Or(a.registry, host)
		}
		if len(a.masters) > 0 && host.Facts.Arch != a.masters[0].Facts.Arch {
			refuseAdoption(w.plan, host.IP, "remove it with sealos, and add it again after the adoption", "has another architecture than %s", a.masters[0].IP)
		}
	}
	if a.registry == nil && len(w.plan.Refusals) == 0 {
		refuseAdoption(w.plan, netip.Addr{}, "list the host that runs it, usually the first master", "none of the listed hosts has sealos's registry")
	}
}

// readSavedImages falls back on the Clusterfile's images, which are then taken to have been run.
func (s *session) readSavedImages(ctx context.Context, a *adoption) error {
	arch := a.registry.Facts.Arch
	for _, master := range a.masters {
		saved, err := master.Conn.Output(ctx, ssh.Script(readSavedState, s.desired.Name)...)
		if err != nil {
			return err
		}
		if s.images, err = sealos.SavedImages(saved, arch); err != nil {
			return fault.BadInput("the Clusterfile that sealos saved on %s: %w", master.IP, err)
		}
		if s.images.HasRootfs() {
			return nil
		}
	}
	s.images = nil
	for _, entry := range s.desired.Images {
		pinned, err := s.obtain(ctx, entry, arch)
		if err != nil {
			return fmt.Errorf("no master has the Clusterfile that sealos saved, so the images' labels must come from the images: %w", err)
		}
		s.images = append(s.images, pinned.AsAdopted())
	}
	return s.checkOneKubernetes()
}

func (s *session) readSealosCluster(ctx context.Context, w *work) (err error) {
	a := w.adoption
	s.access = checker.Access{APIPort: s.desired.APIPort}
	if s.access.Authority, err = pki.Read(ctx, a.masters[0].Conn); err != nil {
		refuseAdoption(w.plan, a.masters[0].IP, "give each host the role that it has", "does not hold the cluster's keys: %v", err)
		return context.Cause(ctx)
	}
	// An adoption that is interrupted comes back with the same id.
	a.id = fmt.Sprintf("%.13x", sha256.Sum256(s.access.Authority.Kubernetes.Public))
	settings, err := s.readLiveSettings(ctx, a)
	if err != nil {
		refuseAdoption(w.plan, netip.Addr{}, "bring the cluster back up first", "its settings cannot be read: %v", err)
		return context.Cause(ctx)
	}
	vip := vipOf(*s.images.Rootfs(a.registry.Facts.Arch), s.desired)
	if len(a.workers) > 0 {
		entry, _ := a.workers[0].Conn.Output(ctx, "getent", "hosts", config.APIHost) // without it the label counts
		address, _, _ := strings.Cut(string(entry), " ")
		inUse, _ := netip.ParseAddr(address)
		vip = cmp.Or(inUse, vip)
	}
	if err := s.useFoundation(settings, vip); err != nil {
		return err
	}
	live, err := kubeadmapi.Read(nil, settings.Kubeadm.Cluster, nil)
	if err != nil {
		return err
	}
	a.altNames, s.access.ExternalEtcd = live.Cluster.APIServer.CertSANs, s.kubeadm.ExternalEtcd()
	rootfs := s.images.Rootfs(a.registry.Facts.Arch).Name
	for _, setting := range [][3]string{
		{"image", rootfs, s.kubernetesImage(s.desired)},
		{"VIP", cmp.Or(vip, s.desired.VIP).String(), s.desired.VIP.String()},
		{"pod subnet", fmt.Sprint(settings.PodSubnets), fmt.Sprint(s.desired.PodSubnets)},
		{"service subnet", fmt.Sprint(settings.ServiceSubnets), fmt.Sprint(s.desired.ServiceSubnets)},
	} {
		if setting[1] != setting[2] {
			refuseAdoption(w.plan, netip.Addr{}, "correct the Clusterfile", "its %s is %s, and the file's is %s", setting[0], setting[1], setting[2])
		}
	}
	s.checkAdoptedNodes(w, s.access.ReadLive(ctx, a.masters))
	return context.Cause(ctx)
}

// readLiveSettings reads what kubeadm uploaded, as sealos keeps no copy.
func (s *session) readLiveSettings(ctx context.Context, a *adoption) (*clusterfile.Fragment, error) {
	via, err := s.access.FirstServing(ctx, a.masters)
	if err != nil {
		return nil, err
	}
	api, err := s.access.API(via)
	if err != nil {
		return nil, err
	}
	var documents []string
	for _, source := range [][2]string{{"kubeadm-config", "ClusterConfiguration"}, {"kubelet-config", "kubelet"}} {
		uploaded, err := kube.ConfigMaps.Get(ctx, api, "kube-system", source[0])
		if err != nil {
			return nil, err
		}
		if uploaded != nil {
			documents = append(documents, uploaded.Data[source[1]])
		}
	}
	return clusterfile.ParseFragment("kubeadm-config", []byte(strings.Join(documents, "\n---\n")))
}

// checkAdoptedNodes wants the file to list each node as what it is, since one that was left out could never be cleaned.
func (s *session) checkAdoptedNodes(w *work, live *checker.Live) {
	if err := errors.Join(live.APIErr, live.EtcdErr); err != nil {
		refuseAdoption(w.plan, netip.Addr{}, "bring the cluster back up first", "%v", err)
		return
	}
	unseen := setOf(addressesOf(slices.Concat(w.adoption.masters, w.adoption.workers)))
	for _, node := range live.Nodes {
		switch host := s.hosts[node.IP]; {
		case !unseen[node.IP] || host.Role != roleOf(node):
			refuseAdoption(w.plan, node.IP, "list it so in the Clusterfile, or delete its Node; it can be removed after the adoption", "is a %s of the cluster", roleOf(node))
		case host.Facts.NodeName() != node.Name:
			refuseAdoption(w.plan, node.IP, "set its hostname to the Node's name", "is the Node %s, but its hostname is %s", node.Name, host.Facts.Hostname)
		}
		delete(unseen, node.IP)
	}
	for _, host := range s.sortedHosts() {
		if unseen[host.IP] {
			refuseAdoption(w.plan, host.IP, "take it out of the Clusterfile", "was set up by sealos, but is no node of this cluster")
		}
	}
}
