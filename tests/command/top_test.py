from harness import TableTest


class TopTest(TableTest):
    def fill(self):
        nodes = [{"op": "node", "name": f"n{i}", "rack": f"/r{i}"} for i in range(3)]
        tags = [("n0", "web"), ("n0", "web"), ("n0", "web"), ("n0", "db"), ("n2", "db")]
        allocate = {"op": "allocate", "app": "a"}
        containers = [
            allocate | {"id": f"c{i}", "node": node, "tags": [tag]}
            for i, (node, tag) in enumerate(tags)
        ]
        self.apply(*nodes, *containers)

    def test_a_frame_has_the_commonest_tags_and_a_cell_for_each_rack(self):
        self.fill()
        frame = self.berth("top", self.table, "--interval", "0.01").stdout
        self.assertRegex(frame, r"web +3  ■{30}\ndb +2  ■{20}\n")
        self.assertIn("4.0 containers a node, in /r0\n█·▃\n", frame)
        self.assertNotIn("\x1b", frame)

    def test_json_has_a_line_for_each_frame(self):
        self.fill()
        frame = self.json("top", self.table, "--interval", "0.01")
        self.assertEqual(frame["tags"][0], {"name": "web", "containers": 3})
        self.assertEqual(frame["racks"][2], {"name": "/r2", "nodes": 1, "containers": 1})

    def test_an_empty_table_has_frames_too(self):
        frames = self.berth("top", self.table, "--interval", "0.01", "--frames", "2").stdout
        self.assertEqual(frames.count("0 nodes in 0 racks"), 2)

    def test_prometheus_gets_the_same_tags_and_racks(self):
        self.fill()
        metrics = self.berth("stat", self.table, "--prometheus").stdout
        self.assertRegex(metrics, r'berth_tag_containers\{table="[^"]*",tag="web"\} 3\n')
        self.assertRegex(metrics, r'berth_rack_containers\{table="[^"]*",rack="/r0"\} 4\n')
