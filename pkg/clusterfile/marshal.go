package clusterfile

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"gopkg.in/yaml.v3"

	"github.com/slipway-k8s/slipway/internal/yamlfit"
)

// Marshal writes a Clusterfile that parses back to c, apart from positions and warnings. It spells
// out the defaults, so it keeps its meaning if they change. Inline secrets are written too: see
// WithoutSecrets.
func (c *Cluster) Marshal() ([]byte, error) {
	first, err := yamlfit.Encode(c.document())
	if err != nil {
		return nil, fmt.Errorf("write the Cluster document: %w", err)
	}
	trees, err := c.kubeadmTrees()
	if err != nil {
		return nil, err
	}
	documents := [][]byte{first}
	for _, document := range c.Kubeadm.documents() {
		data, err := trees.encode(document.kind)
		if err != nil {
			return nil, fmt.Errorf("write %s: %w", document.kind, err)
		}
		if data != nil {
			documents = append(documents, data)
		}
	}
	for _, config := range c.Configs {
		data, err := yamlfit.Encode(config.document())
		if err != nil {
			return nil, fmt.Errorf("write Config %s: %w", config.Name, err)
		}
		documents = append(documents, data)
	}
	if c.Storage != nil {
		data, err := yamlfit.Encode(c.Storage.document())
		if err != nil {
			return nil, fmt.Errorf("write the Storage document: %w", err)
		}
		documents = append(documents, data)
	}
	for _, database := range c.Databases {
		data, err := yamlfit.Encode(database.document())
		if err != nil {
			return nil, fmt.Errorf("write Postgres %s: %w", database.Name, err)
		}
		documents = append(documents, data)
	}
	return bytes.Join(documents, []byte("---\n")), nil
}

// kubeadmTrees puts back the settings that parsing lifted out of the documents.
func (c *Cluster) kubeadmTrees() (kubeadmTrees, error) {
	trees := kubeadmTrees{}
	for _, document := range c.Kubeadm.documents() {
		var stored yaml.Node
		if err := yaml.Unmarshal(*document.stored, &stored); err != nil {
			return nil, fmt.Errorf("read %s: %w", document.kind, err)
		}
		trees[document.kind] = yamlfit.Mapping(0)
		if len(stored.Content) > 0 {
			trees[document.kind] = withoutHeader(stored.Content[0])
		}
	}
	port := &yaml.Node{Kind: yaml.ScalarNode, Value: strconv.Itoa(int(c.APIPort))}
	yamlfit.Set(trees[kindInit], port, "localAPIEndpoint", "bindPort")
	yamlfit.Set(trees[kindClusterConfiguration], yamlfit.String(joinPrefixes(c.PodSubnets), 0), "networking", "podSubnet")
	yamlfit.Set(trees[kindClusterConfiguration], yamlfit.String(joinPrefixes(c.ServiceSubnets), 0), "networking", "serviceSubnet")
	return trees, nil
}

func (c *Cluster) document() clusterDocument {
	spec := specSection{
		Network: text{Value: string(c.Network)},
		VIP:     text{Value: c.VIP.String()},
		Env:     texts(c.Env...),
		Command: texts(c.Command...),
		SSH:     c.SSH.section(),
	}
	for _, image := range c.Images {
		spec.Image = append(spec.Image, text{Value: image.Name})
	}
	for i, host := range c.Hosts {
		if i == 0 || !host.isLike(c.Hosts[i-1]) {
			spec.Hosts = append(spec.Hosts, host.emptyGroup(c.SSH))
		}
		address := host.IP.String()
		if host.SSH.Port != c.SSH.Port && host.SSH.Port != 0 {
			address = host.Endpoint()
		}
		group := &spec.Hosts[len(spec.Hosts)-1]
		group.IPs = append(group.IPs, text{Value: address})
	}
	return clusterDocument{
		APIVersion: text{Value: apiVersions[kindCluster][0]},
		Kind:       text{Value: string(kindCluster)},
		Metadata:   metadataSection{Name: text{Value: c.Name}},
		Spec:       spec,
	}
}

// isLike ignores the address and port, which each item of ips carries.
func (h Host) isLike(other Host) bool {
	other.SSH.Port = h.SSH.Port
	return slices.Equal(h.Roles(), other.Roles()) && h.SSH == other.SSH && slices.Equal(h.Env, other.Env) &&
		maps.Equal(h.Labels, other.Labels) && slices.Equal(h.Taints, other.Taints)
}

func (h Host) emptyGroup(shared SSH) hostGroup {
	group := hostGroup{Roles: texts(h.Roles()...), SSH: h.SSH.sectionOver(shared), Env: texts(h.Env...), Labels: map[string]text{}}
	for key, value := range h.Labels {
		group.Labels[key] = text{Value: value}
	}
	for _, taint := range h.Taints {
		group.Taints = append(group.Taints, taintSection{text{Value: taint.Key}, text{Value: taint.Value}, text{Value: taint.Effect}})
	}
	return group
}

// sectionOver writes only what differs from the shared login. An override cannot unset a field,
// so a host that lacks one of the shared secrets gets a whole login of its own.
func (s SSH) sectionOver(shared SSH) sshSection {
	s.User, s.Port = cmp.Or(s.User, shared.User), shared.Port
	override := SSH{
		User:          unlessEqual(s.User, shared.User),
		Password:      unlessEqual(s.Password, shared.Password),
		KeyPassphrase: unlessEqual(s.KeyPassphrase, shared.KeyPassphrase),
	}
	if s.KeyFile != shared.KeyFile || s.KeyData != shared.KeyData {
		override.KeyFile, override.KeyData = s.KeyFile, s.KeyData
	}
	if shared.OverriddenBy(override) == s {
		return override.section()
	}
	section := s.section()
	section.Inherit = new(false)
	return section
}

func (s SSH) section() sshSection {
	return sshSection{
		User:         text{Value: s.User},
		Port:         s.Port,
		Passwd:       text{Value: s.Password.Inline},
		PasswdFile:   text{Value: s.Password.File},
		PasswdEnv:    text{Value: s.Password.Variable},
		Pk:           text{Value: s.KeyFile},
		PkData:       text{Value: s.KeyData},
		PkPasswd:     text{Value: s.KeyPassphrase.Inline},
		PkPasswdFile: text{Value: s.KeyPassphrase.File},
		PkPasswdEnv:  text{Value: s.KeyPassphrase.Variable},
	}
}

func unlessEqual[T comparable](value, inherited T) (override T) {
	if value != inherited {
		override = value
	}
	return override
}

func texts(values ...string) []text {
	items := make([]text, len(values))
	for i, value := range values {
		items[i].Value = value
	}
	return items
}
