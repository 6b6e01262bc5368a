{{- if .Values.podMonitor.enabled }}
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  {{- include "grapnel.metadata" (list . .Values.podMonitor.labels) | nindent 2 }}
spec:
  selector: {{ include "grapnel.selector" . }}
  podMetricsEndpoints:
  - port: metrics
    {{- with .Values.podMonitor.interval }}
    interval: {{ quote . }}
    {{- end }}
    # The alerts expect a job whose name starts with "grapnel", and tell the installs in a namespace apart by it.
    {{- $name := (include "grapnel.data" . | fromJson).name }}
    relabelings:
    - action: replace
      targetLabel: job
      replacement: {{ eq $name "grapnel" | ternary $name (print "grapnel-" $name) | quote }}
{{- end }}
