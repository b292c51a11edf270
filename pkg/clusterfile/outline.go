package clusterfile

import (
	"bytes"
	"net/netip"

	"github.com/slipway-k8s/slipway/internal/yamlfit"
)

// Outline is a cluster as a command line gives it. Port 0 means the login's.
type Outline struct {
	Name            string
	Images, Command []string
	Masters, Nodes  []netip.AddrPort
	SSH             SSH
	// Exists leaves a cluster with no hosts at that. Otherwise it is this machine.
	Exists bool
}

// FromOutline defaults and validates an outline as it would a file.
func (in Inputs) FromOutline(outline Outline) (*Cluster, error) {
	spec := specSection{Image: texts(outline.Images...), Command: texts(outline.Command...), SSH: outline.SSH.section()}
	for i, addresses := range [][]netip.AddrPort{outline.Masters, outline.Nodes} {
		group := hostGroup{Roles: texts(string([]Role{Master, Node}[i]))}
		for _, address := range addresses {
			item := address.String()
			if address.Port() == 0 {
				item = address.Addr().String()
			}
			group.IPs = append(group.IPs, text{Value: item})
		}
		if len(addresses) > 0 {
			spec.Hosts = append(spec.Hosts, group)
		}
	}
	data, err := yamlfit.Encode(clusterDocument{Kind: text{Value: string(kindCluster)}, Metadata: metadataSection{text{Value: outline.Name}}, Spec: spec})
	if err != nil {
		return nil, err
	}
	return in.parse(source{name: "the command line", data: data, unnumbered: true, mayLackHosts: outline.Exists})
}

// MarshalForEditing is Marshal with each of the five kubeadm documents, be it empty.
func (c *Cluster) MarshalForEditing() ([]byte, error) {
	data, err := c.Marshal()
	for _, document := range c.Kubeadm.documents() {
		if header := "kind: " + string(document.kind) + "\n"; !bytes.Contains(data, []byte("\n"+header)) {
			data = append(data, "---\napiVersion: "+apiVersions[document.kind][0]+"\n"+header...)
		}
	}
	return data, err
}
