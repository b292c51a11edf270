package clusterfile_test

import (
	"strings"
	"testing"
)

func TestEachMistakeGivesOneErrorWithItsLine(t *testing.T) {
	node := func(fields string) string { return minimal + "  - {roles: [node], " + fields + "}\n" }
	for _, c := range []struct{ file, want string }{
		{"", `f: no document has "kind: Cluster"`},
		{minimal + "---\n- a\n", "f:8: a document must be a mapping with a kind, not a list"},
		{minimal + "  ssh:\n    user: a\n   port: 22\n  env: []\n", "f:9: invalid YAML: did not find expected key"},
		{minimal + "  env: [a=b\n  network: none\n", "f:7: invalid YAML: did not find expected ',' or ']'"},
		{minimal + "  ssh:\n\tuser: a\n", "f:8: invalid YAML: this line is indented with a tab"},
		{minimal + "  vip: a\n\tnetwork: none\n", "f:8: invalid YAML: this line is indented with a tab"},
		{"```yaml\n" + minimal + "```\n", "f:1: invalid YAML: this line is a Markdown code fence"},
		{"apiVersion:\u00a0apps.sealos.io/v1beta1\n" + minimal, "f:1: invalid YAML: this line has a no-break space"},
		{minimal + "# caf\xe9 \n", "f:7: invalid YAML: invalid trailing UTF-8 octet; save the file as UTF-8"},
		{minimal + "  vip: {{ .Values.vip }}\n", "f:7: spec.vip must be text, not a mapping; a template is rendered only in the Clusterfile itself"},
		{minimal + "  env: &a [*a]\n", "f:7: an alias refers to the value that contains it"},
		{minimal + "  ssh: {<<: 1}\n", "f:7: << merges mappings, not a number"},
		{minimal + "  Image: [b]\n", `f:7: "Image" is already set on line 4`},
		{minimal + "  vip:\n  VIP: 10.9.9.9\n", `f:8: "VIP" is already set on line 7`},
		{minimal + "kind: InitConfiguration\n", `f:7: "kind" is already set on line 1; is a --- missing`},
		{minimal + "---\n" + minimal, "f:8: a second Cluster document; merge it into the one on line 1"},
		{minimal + "---\nkind: cluster\n", "f:8: a second Cluster document; merge it into the one on line 1"},
		{minimal + "---\nkind: Config\n", "f:8: a Config's spec.path must name a file below"},
		{minimal + "---\nkind: Config\nspec: {path: /etc/passwd}\n", "f:9: a Config's spec.path must name a file below"},
		{minimal + "---\nkind: Config\nspec: {path: etc/../../x}\n", "f:9: a Config's spec.path must name a file below"},
		{minimal + "---\nkind: Config\nspec: {path: a, strategy: merge, data: '[1]'}\n", "f:9: with the strategy merge, spec.data must be a YAML mapping"},
		{"apiVersion: sealer.cloud/v2\n" + minimal, "f:1: this is a sealer Clusterfile"},
		{"apiVersion: apps.sealos.io/v2\n" + minimal, "f:1: this version of Slipway cannot read Cluster in apps.sealos.io/v2"},
		{withInit + "apiVersion: kubeadm.k8s.io/v1beta5\n", "f:9: this version of Slipway cannot read InitConfiguration"},

		{strings.Replace(minimal, "{name: test}", "", 1), "f:1: metadata.name is required"},
		{strings.Replace(minimal, "test", "../up", 1), `f:2: metadata.name "../up" must be`},
		{strings.Replace(minimal, "test", "[a]", 1), "f:2: metadata.name must be text, not a list"},
		{strings.Replace(minimal, "[kubernetes:v1.34.3]", "[]", 1), "f:4: spec.image must list at least one image"},
		{strings.Replace(minimal, "[kubernetes:v1.34.3]", "a", 1), "f:4: spec.image must be a list, not text"},
		{strings.Replace(minimal, "[kubernetes:v1.34.3]", "[a b]", 1), `f:4: "a b" is not an image name`},
		{minimal + "  network: calico\n", "f:7: spec.network must be default or none"},
		{minimal + "  ssh: root\n", "f:7: spec.ssh must be a mapping, not text"},
		{minimal + "  ssh: {port: ssh}\n", "f:7: spec.ssh.port must be a whole number"},
		{minimal + "  ssh: {port: 65536}\n", "f:7: spec.ssh.port must be a whole number from 0 to 65535"},
		{minimal + "  ssh: {passwd: a, passwdEnv: B}\n", "f:7: give only one of passwd, passwdFile and passwdEnv"},
		{minimal + "  ssh: {pkPasswdEnv: $B}\n", "f:7: pkPasswdEnv must be the name of an environment variable"},

		{header + "  hosts: [{ips: [10.0.0.1], roles: [node]}]\n", "f:5: no master"},
		{strings.Replace(minimal, "master", "node", 1), "f:6: no master"},
		{strings.Replace(minimal, "[master]", "master", 1), "f:6: spec.hosts[].roles must be a list"},
		{strings.Replace(minimal, "10.0.0.1", "host1", 1), `f:6: "host1" is not an address`},
		{minimal + "  - {ips: [10.0.0.2], roles: [amd64]}\n", "f:7: these hosts need the role master or node"},
		{minimal + "  - {ips: [10.0.0.2], roles: [master, worker]}\n", "f:7: a host is a master or a node, not both"},
		{node("ips: [10.0.0.1:2222]"), "f:7: 10.0.0.1 is already listed on line 6"},
		{node(`ips: ["::ffff:10.0.0.1"]`), "f:7: 10.0.0.1 is already listed on line 6"},
		{node("ips: [0.0.0.0]"), "f:7: 0.0.0.0 is an unspecified, multicast or broadcast address"},
		{node("ips: [10.0.0.2], labels: {a b: c}"), `f:7: label key "a b"`},
		{node("ips: [10.0.0.2], labels: {a: b c}"), `f:7: value of label "a"`},
		{node("ips: [10.0.0.2], taints: [a=b]"), `f:7: taint "a" needs one of the effects`},
		{node("ips: [10.0.0.2], taints: [{effect: NoSchedule}]"), `f:7: taint key ""`},
		{node("ips: [10.0.0.2], taints: [a=b:NoSchedule, a=c:NoSchedule]"), `f:7: taint "a" already has the effect NoSchedule`},

		{minimal + "  vip: 10.1.1.1:6443\n", `f:7: the VIP "10.1.1.1:6443" must be`},
		{minimal + "  vip: 10.0.0.1\n", "f:7: the VIP 10.0.0.1 is also the host on line 6"},
		{minimal + "  env: [defaultVIP=10.96.0.9]\n", "f:7: the VIP 10.96.0.9 is inside the default serviceSubnet"},
		{withConfiguration + "networking: {serviceSubnet: 10.96.0.0/12}\n", "f:9: the VIP 10.103.97.2 is inside serviceSubnet 10.96.0.0/12"},
		{node("ips: [10.130.0.1]"), "f:7: the default podSubnet 10.128.0.0/11 contains the host 10.130.0.1"},
		{withConfiguration + "networking: {serviceSubnet: 10.0.0.0/24}\n", "f:9: serviceSubnet 10.0.0.0/24 contains the host 10.0.0.1"},
		{withConfiguration + "networking: {podSubnet: 10.96.0.0/16}\n", "f:9: podSubnet 10.96.0.0/16 overlaps the default serviceSubnet"},
		{withConfiguration + "networking: {podSubnet: 10.9.0.0}\n", `f:9: podSubnet "10.9.0.0" is not a CIDR block`},
		{withConfiguration + "networking: {podSubnet: '10.8.0.0/16,10.9.0.0/16'}\n", "f:9: podSubnet takes at most one IPv4 and one IPv6"},
		{withConfiguration + "networking: {serviceSubnet: 11.0.0.0/8}\n", "f:9: serviceSubnet 11.0.0.0/8 must be between /12 and /28"},
		{withConfiguration + "networking: {podSubnet: 'fd00::/32'}\n", "f:9: podSubnet fd00::/32 holds more than 65536 node ranges"},
		{node("ips: [10.0.0.2]") + "---\nkind: ClusterConfiguration\nnetworking: {podSubnet: 10.9.0.0/24}\n", "f:10: podSubnet 10.9.0.0/24 is too small to give each of 2 hosts a /24"},
		{withConfiguration + "controllerManager: {extraArgs: {node-cidr-mask-size: 8}}\n", "f:9: the default podSubnet 10.128.0.0/11 is too small"},
		{withConfiguration + "controllerManager: {extraArgs: {node-cidr-mask-size: big}}\n", "f:9: the node mask size"},

		{withInit + "localAPIEndpoint: {bindPort: 70000}\n", "f:9: localAPIEndpoint.bindPort must be a port"},
		{withInit + "timeouts: {discovery: 30}\n", "f:9: timeouts.discovery must be a duration"},
		{withConfiguration + "apiServer:\n  extraArgs:\n    a: [b]\n", "f:11: apiServer.extraArgs[].value must be text, not a list"},
		{withKubelet + "failSwapOn: never\n", "f:9: failSwapOn must be true or false"},
		{withKubelet + "maxPods: 1.5\n", "f:9: maxPods must be a whole number"},
		{withKubelet + "maxPods: 9999999999\n", "f:9: maxPods must be a whole number that fits in 32 bits"},
		{withKubelet + "memoryThrottlingFactor: .nan\n", "f:9: memoryThrottlingFactor must be a number"},
	} {
		t.Run(c.want, func(t *testing.T) { checkPrefixes(t, refusal(t, c.file), c.want) })
	}
}

func TestAllProblemsAreReportedInFileOrderThenTheWarnings(t *testing.T) {
	checkPrefixes(t, refusal(t, "kind: KubeletConfiguration\nmaxPods: many\n---\n"+header+"  host: []\n  network: x\n"),
		"f:2: maxPods", "f:7: no master", "f:9: spec.network",
		`f:8: warning: unknown field "spec.host" is ignored; did you mean "hosts"?`)
}

func TestEachOversightGivesOneWarningWithItsLine(t *testing.T) {
	for _, c := range []struct{ file, want string }{
		{minimal + "  ssh: {password: a}\n", `f:7: unknown field "spec.ssh.password" is ignored; did you mean "passwd"?`},
		{minimal + "---\nkind: ClusterConfig\n", `f:8: unknown kind "ClusterConfig" is ignored; did you mean "Cluster`},
		{withInit + "---\nkind: initconfiguration\n", "f:10: a second InitConfiguration document is ignored, as in sealos; merge it into the one at f:8"},
		{minimal + "---\nkind: Config\nspec: {path: a, strategy: apend}\n", `f:9: unknown strategy "apend" is read as override; did you mean "append"?`},
		{minimal + "---\nkind: Config\nspec: {path: a, match: other:v1}\n", "f:9: this Config has no effect"},
		{minimal + "---\nkind: app\n", "f:8: this version of Slipway ignores App documents"},
		{minimal + "---\nmaxPods: 9\n", "f:8: a document with no kind is ignored"},
		{"apiVersion: v1\n" + minimal, `f:1: unknown apiVersion "v1"`},
		{minimal + "  env: [SEALOS_SYS_X=1]\n", "f:7: SEALOS_SYS_X is ignored"},
		{minimal + "  env: [A]\n", "f:7: an env item that is not KEY=value is ignored"},
		{minimal + "  - {roles: [node]}\n", "f:7: a host group with no ips is ignored"},
		{minimal + "  - {ips: [10.0.0.2], roles: [node, mastr, gpu]}\n", `f:7: unknown role "mastr" has no effect; did you mean "master"?`},
		{minimal + "  - {ips: [10.0.0.2], roles: [master]}\n", "f:6: 2 masters survive no more failures than 1"},
		{minimal + "  vip: 10.9.9.9\n  env: [defaultVIP=10.9.9.8]\n", "f:8: defaultVIP is ignored"},
		{withKubelet + "maxPod: 9\n", `f:9: unknown field "maxPod" is passed on as it is; did you mean "maxPods"?`},
		{withConfiguration + "kubernetesVersion: v1.30.0\n", "f:9: kubernetesVersion is ignored"},
		{withConfiguration + "controlPlaneEndpoint: lb:6443\n", "f:9: controlPlaneEndpoint is ignored"},
		{withConfiguration + "certificatesDir: /pki\n", "f:9: certificatesDir is ignored"},
		{withInit + "localAPIEndpoint: {advertiseAddress: 10.0.0.9}\n", "f:9: localAPIEndpoint.advertiseAddress is ignored"},
		{withInit + "nodeRegistration: {name: a}\n", "f:9: nodeRegistration.name is ignored"},
		{withJoin + "nodeRegistration: {criSocket: /run/crio.sock}\n", "f:9: nodeRegistration.criSocket is ignored"},
		{withJoin + "controlPlane: {localAPIEndpoint: {bindPort: 1}}\n", "f:9: controlPlane.localAPIEndpoint.bindPort is ignored"},
		{withJoin + "discovery: {tlsBootstrapToken: a}\n", "f:9: discovery is ignored"},
	} {
		t.Run(c.want, func(t *testing.T) { checkPrefixes(t, parse(t, c.file).Warnings, c.want) })
	}
}
