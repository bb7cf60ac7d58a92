<colleges>
  <college>
    <id>1</id>
    <name>Harbour College</name>
    <location>Port Alder</location>
  </college>
  <college>
    <id>2</id>
    <name>Northfield Arts &amp; Sciences</name>
    <location>Northfield</location>
  </college>
  <college>
    <id>3</id>
    <name>Lakeside Institute</name>
    <location>Mirror Lake</location>
  </college>
  <college>
    <id>4</id>
    <name>Summit School</name>
    <location>High Pass</location>
  </college>
</colleges>
