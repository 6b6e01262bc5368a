clusters:
- cluster:
    certificate-authority-data: Y2E=
    server: https://127.0.0.1:1
    tls-server-name: k
  name: c
contexts:
- context:
    cluster: c
    namespace: n
    user: u
  name: x
current-context: x
users:
- name: u
  user:
    client-certificate-data: Yw==
    client-key-data: aw==
    token: t
