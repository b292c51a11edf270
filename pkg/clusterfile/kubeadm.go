package clusterfile

import (
	"reflect"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kubeproxy "k8s.io/kube-proxy/config/v1alpha1"
	kubelet "k8s.io/kubelet/config/v1beta1"

	"github.com/slipway-k8s/slipway/internal/kubeadmapi"
	"github.com/slipway-k8s/slipway/internal/yamlfit"
)

// kubeadmTrees holds a fitted tree for each of the five kinds, without apiVersion and kind.
// That of an absent document is empty.
type kubeadmTrees map[kind]*yaml.Node

type kubeadmDocument struct {
	kind   kind
	schema reflect.Type
	stored *[]byte
}

func (k *Kubeadm) documents() []kubeadmDocument {
	return []kubeadmDocument{
		{kindInit, reflect.TypeFor[kubeadmapi.InitConfiguration](), &k.Init},
		{kindClusterConfiguration, reflect.TypeFor[kubeadmapi.ClusterConfiguration](), &k.Cluster},
		{kindJoin, reflect.TypeFor[kubeadmapi.JoinConfiguration](), &k.Join},
		{kindKubelet, reflect.TypeFor[kubelet.KubeletConfiguration](), &k.Kubelet},
		{kindKubeProxy, reflect.TypeFor[kubeproxy.KubeProxyConfiguration](), &k.KubeProxy},
	}
}

// kubeadmRules accept the older versions' fields, and the internal ones that sealos v4 wrote.
var kubeadmRules = yamlfit.Rules{
	Extra: map[reflect.Type][]yamlfit.Field{
		reflect.TypeFor[kubeadmapi.APIServer]():            {{Name: "timeoutForControlPlane", Type: reflect.TypeFor[metav1.Duration]()}},
		reflect.TypeFor[kubeadmapi.Discovery]():            {{Name: "timeout", Type: reflect.TypeFor[metav1.Duration]()}},
		reflect.TypeFor[kubeadmapi.ClusterConfiguration](): dropped("CIImageRepository", "CIKubernetesVersion", "ComponentConfigs", "useHyperKubeImage"),
		reflect.TypeFor[kubeadmapi.DNS]():                  dropped("type"),
	},
	Rewrite: map[reflect.Type]func(*yaml.Node, *yamlfit.Report) *yaml.Node{
		reflect.TypeFor[[]kubeadmapi.Arg](): argsFromMap,
	},
	DropRepeats: true,
}

func (p *parser) fitKubeadm(roots map[kind]*yaml.Node) kubeadmTrees {
	trees := kubeadmTrees{}
	for _, document := range p.cluster.Kubeadm.documents() {
		tree := yamlfit.Mapping(0)
		if root := roots[document.kind]; root != nil {
			rules := kubeadmRules
			// These two gain fields with every Kubernetes release.
			rules.KeepUnknown = document.kind == kindKubelet || document.kind == kindKubeProxy
			tree = yamlfit.Fit(root, document.schema, rules, &p.Report)
		}
		trees[document.kind] = withoutHeader(tree)
	}
	trees.moveTimeouts()
	if etcd := yamlfit.Get(trees[kindClusterConfiguration], "etcd"); yamlfit.Get(etcd, "external") != nil {
		yamlfit.Take(etcd, "local")
	}
	return trees
}

// argsFromMap turns the map of v1beta3 into the list of v1beta4, sorted as kubeadm sorts it.
func argsFromMap(node *yaml.Node, report *yamlfit.Report) *yaml.Node {
	if node.Kind != yaml.MappingNode {
		return node
	}
	entries := yamlfit.Entries(node, report)
	slices.SortFunc(entries, func(a, b yamlfit.Entry) int { return strings.Compare(a.Key, b.Key) })
	list := &yaml.Node{Kind: yaml.SequenceNode, Tag: "!!seq", Line: node.Line}
	for _, entry := range entries {
		if yamlfit.IsUnset(entry.Value) {
			continue
		}
		arg := yamlfit.Mapping(entry.Line)
		yamlfit.Set(arg, yamlfit.String(entry.Key, entry.Line), "name")
		yamlfit.Set(arg, entry.Value, "value")
		list.Content = append(list.Content, arg)
	}
	return list
}

// moveTimeouts puts those of v1beta3 where v1beta4 has them, unless that place is taken.
func (t kubeadmTrees) moveTimeouts() {
	place := func(timeout *yaml.Node, k kind, name string) {
		if timeout != nil && yamlfit.Get(t[k], "timeouts", name) == nil {
			yamlfit.Set(t[k], timeout, "timeouts", name)
		}
	}
	healthCheck := yamlfit.Take(t[kindClusterConfiguration], "apiServer", "timeoutForControlPlane")
	place(healthCheck, kindInit, "controlPlaneComponentHealthCheck")
	place(healthCheck, kindJoin, "controlPlaneComponentHealthCheck")
	place(yamlfit.Take(t[kindJoin], "discovery", "timeout"), kindJoin, "discovery")
	// Fitting again puts the moved fields in their canonical order.
	t[kindInit] = yamlfit.Fit(t[kindInit], reflect.TypeFor[kubeadmapi.InitConfiguration](), kubeadmRules, &yamlfit.Report{})
	t[kindJoin] = yamlfit.Fit(t[kindJoin], reflect.TypeFor[kubeadmapi.JoinConfiguration](), kubeadmRules, &yamlfit.Report{})
}

func (p *parser) storeKubeadm(trees kubeadmTrees) {
	for _, document := range p.cluster.Kubeadm.documents() {
		var err error
		if *document.stored, err = trees.encode(document.kind); err != nil {
			p.Errorf(trees[document.kind].Line, "%v", err)
		}
	}
}

// encode gives nil for a document with no settings.
func (t kubeadmTrees) encode(k kind) ([]byte, error) {
	if len(t[k].Content) == 0 {
		return nil, nil
	}
	document := yamlfit.Mapping(0)
	yamlfit.Set(document, yamlfit.String(apiVersions[k][0], 0), "apiVersion")
	yamlfit.Set(document, yamlfit.String(string(k), 0), "kind")
	document.Content = append(document.Content, t[k].Content...)
	return yamlfit.Encode(document)
}

func withoutHeader(tree *yaml.Node) *yaml.Node {
	yamlfit.Take(tree, "apiVersion")
	yamlfit.Take(tree, "kind")
	return tree
}
