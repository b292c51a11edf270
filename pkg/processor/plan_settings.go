package processor

import (
	"bytes"
	"fmt"
	"net/netip"
	"slices"

	"github.com/slipway-k8s/slipway/internal/state"
	"github.com/slipway-k8s/slipway/pkg/checker"
	"github.com/slipway-k8s/slipway/pkg/clusterfile"
)

type kubeadmDocument struct {
	kind             string
	wanted, recorded *[]byte
	// clusterWide settings are in force on every node, not only on those that join later.
	clusterWide bool
}

func kubeadmDocuments(wanted, recorded *clusterfile.Kubeadm) []kubeadmDocument {
	return []kubeadmDocument{
		{"InitConfiguration", &wanted.Init, &recorded.Init, false},
		{"JoinConfiguration", &wanted.Join, &recorded.Join, false},
		{"ClusterConfiguration", &wanted.Cluster, &recorded.Cluster, true},
		{"KubeletConfiguration", &wanted.Kubelet, &recorded.Kubelet, true},
		{"KubeProxyConfiguration", &wanted.KubeProxy, &recorded.KubeProxy, true},
	}
}

// withRecordedDocuments keeps, for later joins, the kubeadm documents that a file no longer has.
func (s *situation) withRecordedDocuments(file *clusterfile.Cluster) *clusterfile.Cluster {
	if s.record == nil || s.record.Phase == state.Founding {
		return file
	}
	if s.images.HasRootfs() {
		file = withDefaults(file, s.recorded) // the image or sealos chose them
	}
	desired := *file
	for _, document := range kubeadmDocuments(&desired.Kubeadm, &s.recorded.Kubeadm) {
		if *document.wanted == nil && *document.recorded != nil {
			*document.wanted = *document.recorded
			desired.Warnings = append(slices.Clip(desired.Warnings), fmt.Sprintf("the file has no %s, so the cluster keeps the one it has", document.kind))
		}
	}
	return &desired
}

// checkSettings refuses what a running cluster cannot take on, rather than report a success that is none.
func (s *situation) checkSettings(plan *Plan) {
	refuse := func(problem string, args ...any) {
		plan.refuse(checker.Finding{
			Check: "fixed-setting", Problem: fmt.Sprintf(problem, args...),
			Remedy: "put it back (`slipway clusterfile` prints the cluster's settings), or reset the cluster and create it anew",
		})
	}
	was, now := s.recorded, s.desired
	for _, setting := range [][3]string{
		{"the image", s.kubernetesImage(was), s.kubernetesImage(now)},
		{"the VIP", was.VIP.String(), now.VIP.String()},
		{"the API port", fmt.Sprint(was.APIPort), fmt.Sprint(now.APIPort)},
		{"the pod subnet", fmt.Sprint(was.PodSubnets), fmt.Sprint(now.PodSubnets)},
		{"the service subnet", fmt.Sprint(was.ServiceSubnets), fmt.Sprint(now.ServiceSubnets)},
		{"spec.network", string(was.Network), string(now.Network)},
	} {
		if setting[1] != setting[2] {
			refuse("%s cannot change from %s to %s", setting[0], setting[1], setting[2])
		}
	}
	// While founding, a corrected document is how a failed create goes on.
	for _, document := range kubeadmDocuments(&now.Kubeadm, &was.Kubeadm) {
		switch {
		case s.record.Phase == state.Founding || bytes.Equal(*document.wanted, *document.recorded):
		case document.clusterWide:
			refuse("the %s differs from the one that the cluster runs with", document.kind)
		default:
			plan.warn("the changed %s applies only to hosts that join from now on", document.kind)
		}
	}
}

// checkEdits asks before a file undoes an add or a delete, as it is more likely stale than meant.
func (s *situation) checkEdits(plan *Plan) {
	if s.only != nil {
		return
	}
	listed := map[netip.Addr]bool{}
	for _, host := range s.desired.Hosts {
		listed[host.IP] = true
	}
	for _, edit := range s.record.Edits {
		switch {
		case edit.Added && !listed[edit.IP]:
			plan.warn("this file would undo `slipway add` of %s; if the file is out of date, add the host to it", edit.IP)
		case !edit.Added && listed[edit.IP]:
			plan.warn("this file would undo `slipway delete` of %s; if the file is out of date, take the host out of it", edit.IP)
		default:
			continue
		}
		plan.NeedsConfirmation = true
	}
}

// checkSameCluster catches a file that is meant for a new cluster, but has the name of one that the home knows.
func (s *situation) checkSameCluster(plan *Plan) {
	recorded := rolesIn(s.recorded)
	if s.record == nil || s.only != nil || slices.ContainsFunc(s.desired.Hosts, func(host clusterfile.Host) bool { return recorded[host.IP] != "" }) {
		return
	}
	plan.refuse(checker.Finding{
		Check: "name-taken", Problem: fmt.Sprintf("already runs on %s, and the file lists none of its hosts", addressList(desiredMasters(s.recorded))),
		Remedy: "for a second cluster, change metadata.name; to move this one and wipe its present hosts, use --replace-all-hosts",
	})
}
