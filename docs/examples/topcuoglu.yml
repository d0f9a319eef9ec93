# The example of Topcuoglu, Hariri and Wu (2002), for the hosts of topcuoglu-hosts.yml.
tasks:
  - {id: t1, times: {p1: 14, p2: 16, p3: 9}}
  - {id: t2, times: {p1: 13, p2: 19, p3: 18}, needs: {t1: 18}}
  - {id: t3, times: {p1: 11, p2: 13, p3: 19}, needs: {t1: 12}}
  - {id: t4, times: {p1: 13, p2: 8, p3: 17}, needs: {t1: 9}}
  - {id: t5, times: {p1: 12, p2: 13, p3: 10}, needs: {t1: 11}}
  - {id: t6, times: {p1: 13, p2: 16, p3: 9}, needs: {t1: 14}}
  - {id: t7, times: {p1: 7, p2: 15, p3: 11}, needs: {t3: 23}}
  - {id: t8, times: {p1: 5, p2: 11, p3: 14}, needs: {t2: 19, t4: 27, t6: 15}}
  - {id: t9, times: {p1: 18, p2: 12, p3: 20}, needs: {t2: 16, t4: 23, t5: 13}}
  - {id: t10, times: {p1: 21, p2: 7, p3: 16}, needs: {t7: 17, t8: 11, t9: 13}}
