package clusterfile

import (
	"reflect"

	"gopkg.in/yaml.v3"

	"github.com/slipway-k8s/slipway/internal/yamlfit"
)

type text = yamlfit.Text

// clusterDocument is the Cluster document as it is read and written.
type clusterDocument struct {
	APIVersion text            `yaml:"apiVersion"`
	Kind       text            `yaml:"kind"`
	Metadata   metadataSection `yaml:"metadata"`
	Spec       specSection     `yaml:"spec"`
}

type metadataSection struct {
	Name text `yaml:"name"`
}

type specSection struct {
	Image   []text      `yaml:"image"`
	Command []text      `yaml:"command,omitempty"`
	Network text        `yaml:"network"`
	VIP     text        `yaml:"vip"`
	Env     []text      `yaml:"env,omitempty"`
	SSH     sshSection  `yaml:"ssh"`
	Hosts   []hostGroup `yaml:"hosts"`
}

type hostGroup struct {
	Roles  []text          `yaml:"roles,flow"`
	IPs    []text          `yaml:"ips"`
	SSH    sshSection      `yaml:"ssh,omitempty"`
	Env    []text          `yaml:"env,omitempty"`
	Labels map[string]text `yaml:"labels,omitempty"`
	Taints []taintSection  `yaml:"taints,omitempty"`
}

type taintSection struct {
	Key    text `yaml:"key"`
	Value  text `yaml:"value,omitempty"`
	Effect text `yaml:"effect"`
}

type sshSection struct {
	Inherit      *bool  `yaml:"inherit,omitempty"`
	User         text   `yaml:"user,omitempty"`
	Port         uint16 `yaml:"port,omitempty"`
	Passwd       text   `yaml:"passwd,omitempty"`
	PasswdFile   text   `yaml:"passwdFile,omitempty"`
	PasswdEnv    text   `yaml:"passwdEnv,omitempty"`
	Pk           text   `yaml:"pk,omitempty"`
	PkData       text   `yaml:"pkData,omitempty"`
	PkPasswd     text   `yaml:"pkPasswd,omitempty"`
	PkPasswdFile text   `yaml:"pkPasswdFile,omitempty"`
	PkPasswdEnv  text   `yaml:"pkPasswdEnv,omitempty"`
}

var savedMetadata = dropped("creationTimestamp", "deletionTimestamp", "annotations", "labels")

var clusterRules = yamlfit.Rules{
	// sealos saves these, and they ask for nothing.
	Extra: map[reflect.Type][]yamlfit.Field{
		reflect.TypeFor[clusterDocument](): dropped("status"),
		reflect.TypeFor[metadataSection](): savedMetadata,
		reflect.TypeFor[sshSection]():      dropped("pkName"),
	},
	Rewrite: map[reflect.Type]func(*yaml.Node, *yamlfit.Report) *yaml.Node{
		reflect.TypeFor[taintSection](): taintFromText,
	},
	KeepEmptyInMaps: true,
}

func dropped(names ...string) []yamlfit.Field {
	fields := make([]yamlfit.Field, len(names))
	for i, name := range names {
		fields[i].Name = name
	}
	return fields
}
