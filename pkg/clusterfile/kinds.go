package clusterfile

import (
	"slices"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/slipway-k8s/slipway/internal/kubeadmapi"
	"github.com/slipway-k8s/slipway/internal/yamlfit"
)

type kind string

const (
	kindCluster              kind = "Cluster"
	kindConfig               kind = "Config"
	kindInit                 kind = "InitConfiguration"
	kindClusterConfiguration kind = "ClusterConfiguration"
	kindJoin                 kind = "JoinConfiguration"
	kindKubelet              kind = "KubeletConfiguration"
	kindKubeProxy            kind = "KubeProxyConfiguration"
	kindStorage              kind = "Storage"
	kindPostgres             kind = "Postgres"
)

const ownAPIVersion = "slipway/v1"

var kubeadmVersions = []string{kubeadmapi.APIVersion, "kubeadm.k8s.io/v1beta3", "kubeadm.k8s.io/v1beta2"}

// apiVersions lists those that each kind is read in. The first is also the one written.
var apiVersions = map[kind][]string{
	kindCluster:              {"apps.sealos.io/v1beta1"},
	kindConfig:               {"apps.sealos.io/v1beta1"},
	kindInit:                 kubeadmVersions,
	kindClusterConfiguration: kubeadmVersions,
	kindJoin:                 kubeadmVersions,
	kindKubelet:              {kubeadmapi.KubeletAPIVersion},
	kindKubeProxy:            {kubeadmapi.KubeProxyAPIVersion},
	kindStorage:              {ownAPIVersion},
	kindPostgres:             {ownAPIVersion},
}

// kindNames also has the kinds that are recognised but not read.
var kindNames = []string{
	string(kindCluster), string(kindInit), string(kindClusterConfiguration), string(kindJoin),
	string(kindKubelet), string(kindKubeProxy), string(kindStorage), string(kindPostgres), string(kindConfig), "App",
}

type sortedDocuments struct {
	single   map[kind]*yaml.Node
	repeated map[kind][]*yaml.Node
	// lines also has the kinds whose document was refused.
	lines map[kind]int
}

func (p *parser) sortDocuments(roots []*yaml.Node) sortedDocuments {
	documents := sortedDocuments{map[kind]*yaml.Node{}, map[kind][]*yaml.Node{}, map[kind]int{}}
	for _, root := range roots {
		k, line := p.kindOf(root)
		mayRepeat := k == kindPostgres || k == kindConfig
		first, seen := documents.lines[k]
		switch {
		case k == "":
		case seen && (k == kindCluster || k == kindStorage):
			p.Errorf(line, "a second %s document; merge it into the one on line %d", k, p.position(first).Line)
		case seen && !mayRepeat:
			p.Warnf(line, "a second %s document is ignored, as in sealos; merge it into the one at %s", k, p.position(first))
		case !p.checkAPIVersion(k, yamlfit.Peek(root, "apiVersion")):
			documents.lines[k] = line
		case mayRepeat:
			documents.repeated[k] = append(documents.repeated[k], root)
		default:
			documents.single[k], documents.lines[k] = root, line
		}
	}
	return documents
}

// kindOf gives "" for a document that is ignored.
func (p *parser) kindOf(root *yaml.Node) (k kind, line int) {
	name := yamlfit.Peek(root, "kind")
	i := slices.IndexFunc(kindNames, func(known string) bool { return strings.EqualFold(known, name.Value) })
	switch {
	case name.Value == "":
		p.Warnf(root.Line, "a document with no kind is ignored")
	case i < 0:
		p.Warnf(name.Line, "unknown kind %q is ignored%s", name.Value, yamlfit.Suggest(name.Value, kindNames))
	case apiVersions[kind(kindNames[i])] == nil:
		p.Warnf(name.Line, "this version of Slipway ignores %s documents", kindNames[i])
	default:
		return kind(kindNames[i]), name.Line
	}
	return "", 0
}

// checkAPIVersion lets a missing or foreign apiVersion pass, since sealos looks only at the kind.
func (p *parser) checkAPIVersion(k kind, given yamlfit.Text) bool {
	known := apiVersions[k]
	version := yamlfit.Fold(given.Value)
	group, _, _ := strings.Cut(known[0], "/")
	switch {
	case version == "" || slices.Contains(known, version):
		return true
	case strings.HasPrefix(version, "sealer.") || strings.HasPrefix(version, "zlink.aliyun.com/"):
		p.Errorf(given.Line, "this is a sealer Clusterfile (%s); Slipway reads the format of sealos, a different tool (%s)", given.Value, known[0])
		return false
	case strings.HasPrefix(version, group+"/"):
		p.Errorf(given.Line, "this version of Slipway cannot read %s in %s, only in %s", k, given.Value, strings.Join(known, ", "))
		return false
	default:
		p.Warnf(given.Line, "unknown apiVersion %q is read as %s", given.Value, known[0])
		return true
	}
}
