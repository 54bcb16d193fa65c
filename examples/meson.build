add_languages('c', native: false)

examples = []
foreach source : ['place.c', 'producer.cpp', 'scheduler.cpp', 'zookeeper_hbase.cpp']
  examples += executable(
    source.split('.')[0],
    source,
    dependencies: berth_dep,
    override_options: ['c_std=c99', 'optimization=0', 'warning_level=3'],
  )
endforeach
