<?xml version="1.0"?>
<allocations>
  <queue name="etl"/>
  <queue name="users" type="parent"/>
  <queuePlacementPolicy>
    <rule name="specified" create="false"/>
    <rule name="nestedUserQueue">
      <rule name="default" queue="users"/>
    </rule>
  </queuePlacementPolicy>
</allocations>
