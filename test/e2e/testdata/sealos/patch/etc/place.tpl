role {{ .SEALOS_SYS_RUN_MODE }} in {{ default "no rack" .Env.RACK }}
